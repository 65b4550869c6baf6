// What is particular to C++. The Python tests cover the behaviour of graphs in depth.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <thread>

#include "weir/weir.h"

namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using weir::Dims;
using weir::DType;
using weir::Tensor;
using weir::Value;
using weir::Values;

std::vector<double> numbers(const Value& value) { return value.tensor().to_doubles(); }

TEST(Eager, OperatorsBroadcastAndIndex) {
  const Value x = weir::reshape(weir::arange(6.0), Dims{2, 3});
  EXPECT_THAT(numbers(2 * x[1] - x[0] + 0.5), ElementsAre(6.5, 7.5, 8.5));
  EXPECT_THAT(numbers(x.at({weir::kEllipsis, weir::Slice{{}, {}, -2}})), ElementsAre(2, 0, 5, 3));
  EXPECT_THAT(numbers(weir::sum(x, Dims{1})), ElementsAre(3, 12));
  EXPECT_EQ(weir::sum(x).item(), 15);
}

TEST(Eager, CreateIsColumnMajorOnRequest) {
  EXPECT_EQ(weir::create(Dims{2, 3}).tensor().strides(), (Dims{3, 1}));
  EXPECT_EQ(weir::create(Dims{2, 3}, DType::Int8, "F", true).tensor().strides(), (Dims{1, 2}));
}

TEST(Eager, ThreadsRecordApart) {
  const weir::Graph graph;
  const weir::Scope recording = graph.record();
  double sum = 0;
  std::thread([&] { sum = weir::add(1, 2).item(); }).join();
  EXPECT_EQ(sum, 3);
  EXPECT_TRUE(weir::add(1, 2).is_symbolic());
}

TEST(Attributes, EveryKindAndAListOfEach) {
  const weir::Graph graph;
  const weir::Node node = graph.add_node("identity", {1.0});
  const auto round_trip = [&]<class T>(const T& value) {
    node.set_attr("_one", value);
    node.set_attr("_many", std::vector<T>{value, value});
    EXPECT_TRUE(weir::Attribute(node.attr<T>("_one")) == weir::Attribute(value));
    EXPECT_TRUE(weir::Attribute(T(node.attr<std::vector<T>>("_many").at(1))) == weir::Attribute(value));
  };
  round_trip(int64_t{3});
  round_trip(0.5);
  round_trip(true);
  round_trip(std::string("text"));
  round_trip(DType::Int8);
  round_trip(weir::Shape(Dims{2, weir::kUnknownDim}));
  round_trip(Tensor::scalar(1.5F));
  round_trip(weir::FunctionName{"f", {{"T", DType::Bool}}});
  EXPECT_THAT([&] { node.attr<double>("_one"); }, ThrowsMessage<weir::Error>(HasSubstr("found a function")));

  const weir::Node sum = weir::sum(node.output()).node();
  EXPECT_FALSE(sum.attr<bool>("keepdims"));
  EXPECT_TRUE(sum.attr<std::vector<int64_t>>("axis").empty());
}

TEST(Graph, HandlesOutliveTheGraphButNotTheirNode) {
  const Value y = [] { return weir::exp(weir::Graph().input("x", DType::Float32, Dims{2})); }();
  EXPECT_EQ(y.shape(), weir::Shape(Dims{2}));
  const weir::Node node = y.node();
  node.graph().remove(node);
  EXPECT_THAT([&] { y.shape(); }, ThrowsMessage<weir::Error>(HasSubstr("removed")));
}

TEST(Graph, RunsLoopsAndOpsOfTheUsersOwn) {
  weir::register_op(
      {.signature = "doubled(x: T) -> (y: T)",
       .infer = [](const auto& types, const auto& /*attributes*/) { return types; },
       .kernel = [](const auto& inputs,
                    const auto& /*attributes*/) { return std::vector{(Value(inputs[0]) * 2).tensor()}; }});
  const auto past_a_hundred = [](const Values& start) {
    return weir::while_loop([](const Values& x) { return x[0] < 100; },
                            [](const Values& x) { return weir::apply_all("doubled", x); }, start);
  };
  EXPECT_EQ(past_a_hundred({3.0})[0].item(), 192);
  const weir::Graph graph = weir::trace(past_a_hundred, {{"x", DType::Float32, weir::Shape::scalar()}});
  EXPECT_THAT(weir::load(graph).stream().step({{"x", Tensor::scalar(5.0F)}}).at("output").to_doubles(),
              ElementsAre(160));
}

}  // namespace
