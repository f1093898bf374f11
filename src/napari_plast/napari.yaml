name: napari-plast
display_name: PLAST
categories: [Image Processing, Measurement, Segmentation]
contributions:
  commands:
    - id: napari-plast.pipeline
      python_name: napari_plast.gui.pipeline_dock:PipelineDock
      title: Measure a folder of images
    - id: napari-plast.search
      python_name: napari_plast.gui.search_dock:SearchDock
      title: What is like it?
    - id: napari-plast.explore
      python_name: napari_plast.gui.explore_dock:ExploreDock
      title: Where is it, and did it move?
    - id: napari-plast.locate
      python_name: napari_plast.gui.launch:locate_layer
      title: Where is this protein?
    - id: napari-plast.read
      python_name: napari_plast.gui.reader:find_reader
      title: Open a PLAST project or a microscope's file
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
      filename_patterns: ["*project.json", "*.nd2", "*.czi", "*.lif", "*.dv", "*.r3d"]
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
