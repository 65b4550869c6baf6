weir_layer(graph USES base)
