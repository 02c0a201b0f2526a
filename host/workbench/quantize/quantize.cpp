#include "host/workbench/quantize/quantize.hpp"

#include "host/core/platform/machine.hpp"
#include "host/core/platform/mapped_files.hpp"
#include "host/core/quantization/quantization.hpp"
#include "host/core/scheduler/thread_pool.hpp"
#include "host/core/support/fail.hpp"
#include "host/models/catalog/supported_model.hpp"
#include "host/models/hub/hub.hpp"
#include "host/workbench/quantize/conversion.hpp"
#include "host/workbench/quantize/importance.hpp"
#include "host/workbench/quantize/output_path.hpp"

namespace tensai {
namespace {

// A task's floats stay in a core's own cache.
constexpr size_t kTaskValues = size_t{1} << 16;

// What becomes of one tensor.
struct Job {
  const SourceTensor& tensor;
  const Encoding& encoding;
  std::vector<float> importance;

  bool is_copy() const {
    return encoding.quantized() && &encoding == tensor.weight.encoding && tensor.pieces.empty() &&
           !tensor.row_order.changes() && !tensor.column_order.changes();
  }
};

class TensorWriter {
 public:
  TensorWriter(const Checkpoint& checkpoint, const GgufWriter& file, size_t threads)
      : checkpoint_(checkpoint), file_(file), pool_(threads), buffers_(threads) {}

  void write(size_t index, const Job& job) {
    const Weight& weight = job.tensor.weight;
    const size_t height = weight.height();
    const size_t band = std::max<size_t>(kTaskValues / weight.width(), 1);
    const size_t bands = divide_up(height, band);
    const auto tasks = static_cast<uint32_t>(weight.row_count() / height * bands);
    pool_.run({&tasks, 1}, [&](size_t, size_t task, size_t thread) {
      const size_t matrix = task / bands;
      const size_t row = task % bands * band;
      const size_t first = matrix * height + row;
      file_.write(index, first * job.encoding.bytes(weight.width()),
                  encode(job, first, std::min(band, height - row), buffers_[thread]));
    });
    file_.flush(index);
    if (weight.source != nullptr) weight.release(0, weight.row_count());
    for (const Weight& piece : job.tensor.pieces) piece.release(0, piece.row_count());
  }

 private:
  struct Buffers {
    std::vector<float> values;
    std::vector<std::byte> stored;
    std::vector<std::byte> rounded;
  };

  // The rows are of one matrix.
  std::span<const std::byte> encode(const Job& job, size_t first, size_t rows,
                                    Buffers& buffers) const {
    const Weight& weight = job.tensor.weight;
    std::vector<float>& values = buffers.values;
    values.resize(rows * weight.width());
    job.tensor.read_rows(first, values, buffers.stored);
    const auto check_finite = [&] {
      const auto bad = std::ranges::find_if(values, [](float x) { return !std::isfinite(x); });
      if (bad == values.end()) return;
      fail("{}: the tensor {} holds {} in row {}: the checkpoint is damaged",
           checkpoint_.path().string(), weight.name, *bad,
           first + (bad - values.begin()) / weight.width());
    };
    if (job.is_copy() || job.encoding.name == "F32") check_finite();
    if (job.is_copy()) return weight.rows(first, rows, buffers.stored);

    std::span importance(job.importance);
    if (!importance.empty()) {
      importance = importance.subspan(first / weight.height() * weight.width(), weight.width());
    }
    buffers.rounded.resize(job.encoding.bytes(values.size()));
    if (!round_rows(values, job.encoding, buffers.rounded.data(), importance)) {
      check_finite();
      fail("{}: the tensor {} holds a value too large for {}: choose BF16 or F32",
           checkpoint_.path().string(), weight.name, job.encoding.name);
    }
    return buffers.rounded;
  }

  const Checkpoint& checkpoint_;
  const GgufWriter& file_;
  ThreadPool pool_;
  std::vector<Buffers> buffers_;
};

class Quantizer {
 public:
  Quantizer(const Checkpoint& checkpoint, const QuantizeOptions& options)
      : checkpoint_(checkpoint), watch_(checkpoint.files()), options_(options) {
    if (options.importance_file) importance_ = ImportanceMatrix::read(*options.importance_file);
    if (checkpoint.container() == Container::gguf) {
      model_ = read_gguf_source(checkpoint);
    } else {
      model_ = conversion_.emplace(checkpoint, options.plugin_folders).source();
    }
    if (model_.tensors.empty() || model_.architecture == "imatrix") {
      fail("{} holds no weights", checkpoint.path().string());
    }
    if (!model_.left_out.empty()) {
      result_.remarks["left out as unused by the text model"] = model_.left_out;
    }
    const auto choices = choose_encodings(model_, *options.mix, importance_.has_value());
    for (size_t index = 0; index < choices.size(); ++index) {
      add_job(model_.tensors[index], choices[index]);
    }
    model_.metadata.set("general.file_type", options.mix->file_type);
    model_.metadata.set("general.quantization_version", uint32_t{2});
    if (importance_) describe_importance();
  }

  QuantizeResult write() {
    std::vector<GgufTensor> layout;
    layout.reserve(jobs_.size());
    for (const Job& job : jobs_) {
      layout.push_back({job.tensor.name(), job.tensor.weight.shape, &job.encoding});
    }
    std::vector<std::filesystem::path> sources = checkpoint_.file_paths();
    if (options_.importance_file) sources.push_back(*options_.importance_file);
    GgufWriter file(options_.output, model_.metadata, layout, std::move(sources));
    TensorWriter writer(checkpoint_, file,
                        options_.threads != 0 ? options_.threads : usable_cores());
    size_t written = 0;
    const auto write_tensors = [&](bool computed) {
      for (size_t index = 0; index < jobs_.size(); ++index) {
        if (jobs_[index].tensor.computed.empty() == computed) continue;
        writer.write(index, jobs_[index]);
        written += element_count(layout[index].shape);
        options_.progress(static_cast<double>(written) /
                          static_cast<double>(result_.totals.all.weights));
      }
    };
    // The check needs no other tensors' values, and so can come before the long part.
    write_tensors(true);
    if (conversion_) result_.warnings = conversion_->check(file.temporary_path());
    write_tensors(false);
    watch_.check();
    file.commit();
    return result_;
  }

 private:
  void add_job(const SourceTensor& tensor, TypeChoice choice) {
    const Encoding& stored = *tensor.weight.encoding;
    const auto remark = [&](const std::string& text) {
      result_.remarks[text].push_back(tensor.name());
    };
    if (stored.quantized() && !options_.allow_requantize) {
      if (!conversion_) {
        fail(
            "{}: the tensor {} is already {}, and rounding twice loses more: start from the F16 "
            "or BF16 model, or pass -allow-requantize",
            checkpoint_.path().string(), tensor.name(), stored.name);
      }
      choice = {&stored, &stored};
      remark(fmt::format("kept as {}, as published", stored.name));
    }
    if (choice.encoding != choice.wanted) {
      remark(fmt::format("fell back from {} to {}, since rows of {} are no multiple of {}",
                         choice.wanted->name, choice.encoding->name, tensor.weight.width(),
                         choice.wanted->block_size));
    }
    Job job{tensor, *choice.encoding};
    if (importance_ && is_matrix_to_round(tensor)) {
      job.importance = importance_->for_tensor(tensor);
      if (job.importance.empty() && job.encoding.quantized() && layer_of(tensor.name())) {
        remark("missing from the importance matrix");
      }
    }
    result_.totals.add(job.encoding, element_count(tensor.weight.shape));
    jobs_.push_back(std::move(job));
  }

  void describe_importance() {
    if (std::ranges::all_of(jobs_, [](const Job& job) { return job.importance.empty(); })) {
      fail("{} has none of this model's tensors: it was made for another model",
           options_.importance_file->string());
    }
    GgufMetadata& metadata = model_.metadata;
    metadata.set("quantize.imatrix.file", options_.importance_file->filename().string());
    metadata.set("quantize.imatrix.dataset", importance_->text_name);
    metadata.set("quantize.imatrix.entries_count", static_cast<uint32_t>(importance_->sums.size()));
    metadata.set("quantize.imatrix.chunks_count", static_cast<uint32_t>(importance_->chunks));
  }

  const Checkpoint& checkpoint_;
  MappedFileWatch watch_;
  const QuantizeOptions& options_;
  std::optional<ImportanceMatrix> importance_;
  std::optional<Conversion> conversion_;
  SourceModel model_;
  std::vector<Job> jobs_;
  QuantizeResult result_;
};

}  // namespace

QuantizeResult quantize(const QuantizeOptions& options) {
  check_output_path(options.output, options.importance_file.value_or(""));
  // A GGUF is rounded without its family.
  const Checkpoint checkpoint =
      Checkpoint::open(options.input.ends_with(".gguf")
                           ? resolve_model(options.input)
                           : resolve_supported_model(options.input, options.plugin_folders));
  check_output_spares(options.output, checkpoint);
  return Quantizer(checkpoint, options).write();
}

}  // namespace tensai
