weir_layer(train COLD USES api)
