title: "poollab: connection pools and limits"
author: the poollab authors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [.*, my-course*, node_modules, build, lib, web, tests, benchmarks]

execute:
  execute_notebooks: "off"  # pages come from the saved outputs, so building needs no server

parse:
  myst_enable_extensions: [dollarmath]

html:
  favicon: web/site/favicon.svg

sphinx:
  recursive_update: true
  config:
    # Jupyter Book's own, without sphinx_thebe, which names another host on each page, and without
    # sphinx_design and sphinx_togglebutton, whose files each page would load and none would use.
    extensions:
      - sphinx_copybutton
      - myst_nb
      - jupyter_book
      - sphinx_comments
      - sphinx_external_toc
      - sphinx.ext.intersphinx
      - sphinx_book_theme
      - sphinxcontrib.mermaid
      - poollab.publish.extension
    templates_path: [web/site/templates]
    html_static_path: [web/site/static]
    html_additional_pages: {index: redirect.html}
    html_css_files:
      - poollab/katex/katex.min.css
      - poollab/course.css
      - poollab/guesses.css
      - poollab/player.css
      - poollab/site.css
    html_js_files: [[poollab/page.js, {type: module}], [poollab/reading.js, {type: module}]]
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
