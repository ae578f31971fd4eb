site_name: hsitools
site_description: Turn georeferenced hyperspectral scenes into maps.
strict: true
theme:
  name: readthedocs
  highlightjs: false

nav:
  - Start: index.md
  - Choosing a method: choosing.md
  - The viewer: view.md
  - Inputs: inputs.md
  - Converting cubes: convert.md
  - Formats: formats.md
  - Labels: labels.md
  - Validation: validation.md
  - Assessing a map: assessment.md
  - Comparing methods: benchmark.md
  - Spectral libraries: libraries.md
  - Outputs and GIS: outputs.md
  - QGIS: qgis.md
  - Spectra out of a scene: spectra.md
  - Large scenes and campaigns: large-scenes.md
  - Methods:
      - autocluster: methods/autocluster.md
      - EDFCC: methods/edfcc.md
      - FCMMS: methods/fcmms.md
      - k-means and FCM: methods/baselines.md
      - FCN8s-SSAE: methods/fcn8s-ssae.md
      - SVM: methods/svm.md
      - Random forest: methods/forest.md
      - Anomalies and targets: methods/detection.md
      - Unmixing: methods/unmix.md
      - Indices and components: methods/transforms.md
      - Regression: methods/regression.md
      - Spectral angle mapper: methods/sam.md
      - Spatial context: methods/spatial.md
  - Writing a plugin: plugins.md
  - Command reference: commands.md
  - Python reference: python.md
  - Architecture: architecture.md
  - Accuracy: accuracy.md
  - Speed: speed.md
  - Limits: limits.md
  - Changelog: changelog.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - tables
  - mkdocs-click

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_if_no_docstring: true
