"""From a folder or a manifest to a list of fields.

`files.folders` lists the images, and `names` reads each name. `files.image_sets` gathers the files
of each field, and `files.contents` opens them for their positions and channels. `survey` adds the
protein and condition. `discover` then asks about whatever is open, applies plate maps and
exclusions, and splits movies into frames.
"""
