title: Rebuilding llm.c
author: The gpt2course authors
copyright: "2026"
only_build_toc_files: true
exclude_patterns: [".*", _build, workspace, submitted, autograded, feedback, exchange]

# The course's public address. Notebooks that are opened alone install from it, and if it is on
# GitHub each page links to Colab. After setting it, run `gpt2course build` and commit.
repository:
  url: ""
  branch: main

execute:
  execute_notebooks: cache
  timeout: 900
  allow_errors: false
  stderr_output: warn

parse:
  myst_enable_extensions: [colon_fence, dollarmath]

html:
  favicon: book/_static/icon.svg
  use_multitoc_numbering: false

sphinx:
  extra_extensions:
    - gpt2course.website.extension
    - gpt2course.website.exercises.boxes
    - gpt2course.website.reference
    - gpt2course.website.decks
    - sphinx-mathjax-offline
  config:
    # The other pages run two at a time. These time things on all the cores.
    course_run_alone: [book/A2/03_training, book/A2/04_fast_cpu]
    html_static_path: [book/_static]
    html_css_files: [course.css]
    html_js_files: [[site.js, {defer: defer}]]
    html_context: {default_mode: auto}
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
      show_toc_level: 2
    myst_heading_anchors: 3
    nb_merge_streams: true
    nb_execution_show_tb: true
