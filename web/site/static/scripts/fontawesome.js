// Sphinx copies this over the theme's large file of the same name. Its icons also come as a font.
