stepscope_pytest(docs .)
