"""Labels and photos: data sets, file formats, landmark schemes."""
