site_name: nanlasso
site_dir: build/manual
strict: true
theme: readthedocs
hooks: [docs/hooks.py]
exclude_docs: hooks.py
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            filters: ["!^_", "!^validate$"]
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            docstring_style: null

nav:
  - index.md
  - tutorial.md
  - Recipes:
      - recipes/binary.md
      - recipes/survival.md
      - recipes/omics.md
      - recipes/survey.md
      - recipes/repeated.md
      - recipes/from-glmnet.md
      - recipes/from-mice.md
      - recipes/from-scikit-learn.md
  - Users' guide:
      - inputs.md
      - fitting.md
      - families.md
      - inference.md
      - missingness.md
      - columns.md
      - models.md
      - saving.md
      - large-data.md
      - accuracy.md
      - performance.md
  - Reference:
      - api.md
      - reference.md
  - Internals:
      - backend.md
      - architecture.md
      - methods.md
      - estimation.md
      - graphs.md
      - solver.md
      - likelihoods.md
      - paper.md
