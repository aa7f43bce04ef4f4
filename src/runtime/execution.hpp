#pragma once

#include <span>
#include <vector>

#include "runtime/program.hpp"

namespace tilefold {

class BodyRunner;

/// The memory for running one program, which must outlive it.
class Execution {
 public:
  /// `outer` is given for the body of a node. `spare` becomes the arena if it is large enough.
  explicit Execution(const Program& program, BodyRunner* outer = nullptr, Buffer spare = {});
  ~Execution();

  /// For the next execution. This one can then only be destroyed.
  Buffer take_arena() { return std::move(arena_); }

  /// The program must suit the inputs, which may be the outputs of the run before. `milliseconds`, unless
  /// empty, receives the time of each step.
  std::span<const Tensor> run(std::span<const Tensor> inputs, std::span<double> milliseconds = {});

  /// Null with reuse off.
  [[nodiscard]] ReuseState* reuse() const { return reuse_.get(); }

 private:
  /// Bytes from the start of a root.
  struct Address {
    ValueId root = no_value;
    Index offset = 0;
  };

  [[nodiscard]] Address address_of(ValueId id) const;
  [[nodiscard]] std::byte* resolve(Address address) const {
    return address.root == no_value ? nullptr : roots_[address.root] + address.offset;
  }
  [[nodiscard]] Tensor tensor_of(ValueId id) const;

  void bind_input(std::size_t index, const Tensor& input);
  void run_kernel(const Step& step, const Address* operands);
  void run_deferred(const Node& node);
  void collect_outputs();

  const Program* program_;
  Buffer arena_;
  Workers workers_;
  std::unique_ptr<ReuseState> reuse_;
  std::vector<std::byte*> roots_;
  /// The inputs and then the outputs of each step in turn, and room to resolve those of one.
  std::vector<Address> addresses_;
  std::vector<std::byte*> pointers_;
  /// Copies of inputs that lay in the arena.
  std::vector<Buffer> staged_;
  std::vector<Tensor> outputs_;

  // Only for programs that have deferred nodes.
  Options deferred_options_;
  std::unique_ptr<BodyRunner> bodies_;
  std::vector<Tensor> results_;
  std::vector<std::size_t> last_uses_;
};

}  // namespace tilefold
