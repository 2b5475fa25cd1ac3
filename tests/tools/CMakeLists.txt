stepscope_pytest(tools .)
