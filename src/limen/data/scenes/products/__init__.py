"""Downloaded products and STAC items, as rasters that know their names, scale and clouds."""
