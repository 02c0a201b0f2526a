// Float matrix products on OpenBLAS, for machines that no tuned CPU backend runs on.
#include <cblas.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "tensai/backend.hpp"
#include "tensai/encodings.hpp"

namespace {

using namespace tensai;

// A task decodes a few of the stored rows to f32 and multiplies all activations by them.
class Matmul final : public Step {
 public:
  Matmul(const Node& node, const Program& program)
      : kind_(node.result.kind),
        x_(uses(node.input("x"))),
        out_(uses(node.result)),
        encoding_(find_encoding(node.input("weight").encoding)),
        weight_(static_cast<const std::byte*>(program.weight(node.input("weight")))),
        bias_(program.vector(node, "bias")) {}

  Work prepare(const Batch& batch) override {
    if (row_count(batch, kind_) == 0) return {};
    return {divide_up(out_.size, kTaskOutputs), kTaskOutputs * x_.size * sizeof(float)};
  }

  void run(const Batch& batch, size_t task, std::byte* scratch) override {
    const size_t rows = row_count(batch, kind_);
    const size_t first = task * kTaskOutputs;
    const size_t outputs = std::min(kTaskOutputs, out_.size - first);
    auto* decoded = reinterpret_cast<float*>(scratch);
    encoding_->decode(weight_ + encoding_->bytes(first * x_.size), outputs * x_.size, decoded);
    for (size_t row = 0; bias_ != nullptr && row < rows; ++row) {
      std::copy_n(bias_ + first, outputs, out_(batch, row) + first);
    }
    const auto width = static_cast<blasint>(x_.size);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, static_cast<blasint>(rows),
                static_cast<blasint>(outputs), width, 1, x_(batch, 0), width, decoded, width,
                bias_ != nullptr ? 1 : 0, out_(batch, 0) + first, static_cast<blasint>(out_.size));
  }

 private:
  static constexpr size_t kTaskOutputs = 128;

  Kind kind_;
  Rows x_;
  Rows out_;
  const Encoding* encoding_;
  const std::byte* weight_;
  const float* bias_;
};

// OpenBLAS takes QEMU's default CPU for an Opteron, and would use instructions that it lacks.
void refuse_false_opteron() {
#ifdef __x86_64__
  unsigned unused = 0;
  unsigned features = 0;
  __get_cpuid(0x80000001, &unused, &unused, &unused, &features);
  if (std::string_view(openblas_get_corename()).starts_with("Opteron") &&
      (features & bit_3DNOW) == 0) {
    throw Error("OpenBLAS would use 3DNow!, which this CPU lacks");
  }
#endif
}

class Blas final : public Device {
 public:
  Blas() {
    refuse_false_opteron();
    // The host's pool supplies the threads.
    openblas_set_num_threads(1);
  }

  DeviceInfo info() const override { return {.name = "OpenBLAS"}; }

  bool claims(const Node& node) const override {
    if (node.op != "linear" || !node.has_only({"x", "weight", "bias"})) return false;
    const Encoding* encoding = find_encoding(node.input("weight").encoding);
    return encoding != nullptr && !encoding->quantized();
  }

  void compile(std::span<const Node> nodes, Program& program) override {
    for (const Node& node : nodes) program.add_step<Matmul>(node, program);
  }
};

}  // namespace

TENSAI_BACKEND(one_device<Blas>);
