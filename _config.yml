title: "poollab: connection pools and limits"
author: the poollab authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [.*, my-course*, node_modules, build, lib, web, tests, benchmarks]

execute:
  execute_notebooks: "off"  # pages come from the saved outputs, so building needs no server

parse:
  myst_enable_extensions: [dollarmath]

sphinx:
  extra_extensions: [sphinxcontrib.mermaid, poollab.publish.extension, poollab.publish.calculator_form]
  recursive_update: true
  config:
    myst_fence_as_directive: [mermaid]
    myst_heading_anchors: 3
    nb_merge_streams: true
    html_math_renderer: katex
    mermaid_use_local: poollab/mermaid/mermaid.esm.min.mjs
    mermaid_fullscreen: false
    mermaid_light_theme: neutral
    html_context: {default_mode: auto}
    html_theme_options:
      navbar_persistent: []  # or there are two search bars
      search_bar_text: Search the course
