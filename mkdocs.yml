site_name: tirc
use_directory_urls: false  # so that the site also works from a folder
theme:
  name: readthedocs
  highlightjs: false  # Pygments colours the code, so a page loads nothing from elsewhere
extra_css: [style.css]
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
markdown_extensions:
  - codehilite: {guess_lang: false, noclasses: true}
  - toc: {permalink: true}
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Overview: index.md
  - install.md
  - gallery/index.md
  - Guide:
      - guide/search.md
      - guide/fit.md
      - guide/knowledge.md
      - guide/forms.md
      - guide/losses.md
      - guide/counts.md
      - guide/groups.md
      - guide/tables.md
      - guide/tolerance.md
      - dynamics.md
      - guide/running.md
  - Reference:
      - glossary.md
      - api.md
      - formulas.md
      - limits.md
      - formats.md
      - embedding.md
  - How it works:
      - paper.md
      - algorithm.md
      - benchmarks.md
      - architecture.md
