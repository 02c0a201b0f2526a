// For this folder's sources only, as json.hpp is.
#pragma once

#include <mutex>

#include "host/server/completion/completion.hpp"
#include "host/server/http/http.hpp"
#include "host/server/http/json.hpp"

namespace tensai {

// Writes the protocols in which a reply is a row of blocks, each opened, extended and closed by
// named events. A plain response takes the same course, with no events sent.
class BlockWriter : public CompletionListener, public std::enable_shared_from_this<BlockWriter> {
 public:
  BlockWriter(bool stream, bool shows_reasoning, std::shared_ptr<Responder> responder)
      : stream_(stream), shows_reasoning_(shows_reasoning), responder_(std::move(responder)) {}

  void on_accept(size_t /*choices*/, size_t prompt_tokens) final {
    const std::scoped_lock lock(mutex_);
    if (stream_) {
      responder_->begin_events(kEventStream, [weak = weak_from_this()](Responder&) {
        if (const auto self = weak.lock()) {
          const std::scoped_lock beating(self->mutex_);
          self->beat();
        }
      });
    }
    begin(prompt_tokens);
  }

  void on_delta(Delta delta) final {
    const std::scoped_lock lock(mutex_);
    for (const ReplyEvent& event : delta.events) add(event);
    if (delta.stop) ending_ = {*delta.stop, delta.stop_string, delta.schema_miss};
  }

  void on_done(const Usage& usage) final {
    const std::scoped_lock lock(mutex_);
    if (block_) close(*block_, is_cut_short(ending_.reason));
    const Json whole = finish(ending_, usage);
    end({.body = stream_ ? "" : dump(whole)});
  }

  void on_error(std::string_view message) final {
    const std::scoped_lock lock(mutex_);
    end(abandon(message));
  }

  bool wants_stop() const final { return responder_->closed(); }

 protected:
  using Kind = ReplyEvent::Kind;

  struct Block {
    Kind kind;  // reasoning, content or call
    size_t index;
    std::string id;    // unlike any other
    std::string name;  // of the tool
    std::string text;  // of a call, its arguments
  };

  struct Outcome {
    StopReason reason = StopReason::end;
    std::string stop_string;
    std::string schema_miss;
  };

  void emit(std::string_view type, const Json& fields) const {
    if (!stream_) return;
    Json event{{"type", type}};
    event.update(fields);
    responder_->write("event: " + std::string(type) + "\ndata: " + dump(event) + "\n\n");
  }

 private:
  virtual void begin(size_t prompt_tokens) = 0;
  virtual void beat() = 0;
  virtual void open(const Block& block) = 0;
  virtual void extend(const Block& block, const std::string& text) = 0;
  virtual void close(const Block& block, bool cut_short) = 0;
  // These two send the last events, and return the plain response.
  virtual Json finish(const Outcome& outcome, const Usage& usage) = 0;
  virtual HttpResponse abandon(std::string_view message) = 0;

  void add(const ReplyEvent& event) {
    if (event.kind == Kind::reasoning && !shows_reasoning_) return;
    const bool calls = event.kind == Kind::call;
    if (calls || !block_ || (event.kind != Kind::arguments && event.kind != block_->kind)) {
      if (block_) close(*block_, false);
      block_ = {event.kind, blocks_++, make_call_id() + make_call_id(), calls ? event.text : ""};
      open(*block_);
    }
    if (calls) return;
    block_->text += event.text;
    extend(*block_, event.text);
  }

  void end(HttpResponse plain) const {
    if (stream_) {
      responder_->end();
    } else {
      responder_->send(std::move(plain));
    }
  }

  bool stream_;
  bool shows_reasoning_;
  std::shared_ptr<Responder> responder_;
  std::mutex mutex_;  // heartbeats come from another thread
  std::optional<Block> block_;
  size_t blocks_ = 0;
  Outcome ending_;
};

}  // namespace tensai
