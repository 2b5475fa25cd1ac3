stepscope_pytest(python .)
