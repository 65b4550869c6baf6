#include "formats/tensorflow/package.h"

#include "formats/tensorflow/data_type.h"
#include "formats/tensorflow/encoding.h"
#include "formats/tensorflow/fields.h"
#include "formats/wire_writer.h"

namespace weir::tensorflow {

std::string serving_meta_graph(std::string_view graph_def, const Signature& signature) {
  using namespace meta_field;
  wire::Writer message;
  const auto describe = [&](uint32_t field, const std::vector<Endpoint>& endpoints) {
    for (const Endpoint& endpoint : endpoints) {
      wire::Writer info;
      info.bytes(TensorName, tensor_name(endpoint.value)).integer(TensorType, number_of(endpoint.port.dtype));
      info.bytes(TensorShape, encode_shape(endpoint.port.shape));
      message.bytes(field, encode_map_entry(endpoint.port.name, info.take()));
    }
  };
  describe(Inputs, signature.inputs);
  describe(Outputs, signature.outputs);
  message.bytes(MethodName, "tensorflow/serving/predict");
  wire::Writer out;
  out.bytes(MetaInfo, wire::Writer().bytes(InfoTags, "serve").take()).bytes(GraphMessage, graph_def);
  return out.bytes(Signatures, encode_map_entry("serving_default", message.take())).take();
}

std::string saved_model_of(std::string_view meta_graph) {
  using namespace saved_model_field;
  return wire::Writer().integer(SchemaVersion, 1).bytes(MetaGraphs, meta_graph).take();
}

}  // namespace weir::tensorflow
