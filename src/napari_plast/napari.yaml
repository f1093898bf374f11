name: napari-plast
display_name: PLAST
categories: [Image Processing, Measurement, Segmentation]
contributions:
  commands:
    - id: napari-plast.pipeline
      python_name: napari_plast.gui.pipeline_dock:PipelineDock
      title: Run a screen and correct its outlines
    - id: napari-plast.search
      python_name: napari_plast.gui.search_dock:SearchDock
      title: Search for similar proteins and compartments
    - id: napari-plast.explore
      python_name: napari_plast.gui.explore_dock:ExploreDock
      title: Explore the whole screen
    - id: napari-plast.locate
      python_name: napari_plast.gui.launch:locate_layer
      title: Where is this protein?
    - id: napari-plast.read
      python_name: napari_plast.gui.reader:find_reader
      title: Open a PLAST project
    - id: napari-plast.sample
      python_name: napari_plast.gui.sample:make_sample
      title: Simulate a field of yeast
  widgets:
    - command: napari-plast.pipeline
      display_name: Pipeline
    - command: napari-plast.search
      display_name: Search
    - command: napari-plast.explore
      display_name: Explore
  readers:
    - command: napari-plast.read
      filename_patterns: ["*project.json"]
      accepts_directories: true
  sample_data:
    - command: napari-plast.sample
      key: yeast
      display_name: Simulated yeast (GFP, DIC, DAPI)
  menus:
    napari/layers/segment:
      - command: napari-plast.pipeline
    napari/layers/classify:
      - command: napari-plast.locate
      - command: napari-plast.search
