name: napari-plast
display_name: PLAST
