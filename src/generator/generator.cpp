#include <algorithm>
#include <utility>

#include <tilefold/generator.hpp>

#include "api/guarded.hpp"
#include "core/error.hpp"
#include "generator/decoder.hpp"
#include "generator/folder.hpp"
#include "generator/sampler.hpp"

namespace tilefold {

/// The decoder lags behind the tokens until scores are needed. If it has read them all, it has the scores.
struct Generator::Impl {
  Impl(const ModelFolder& folder, const GeneratorOptions& options)
      : context_length(options.plan.context),
        is_models_length(context_length == folder.context_length()),
        end_tokens(folder.end_tokens()),
        decoder(folder, options),
        sampler(options.sampling, decoder.vocabulary_size()) {
    tokens.reserve(static_cast<std::size_t>(context_length));
  }

  void require_room(std::size_t count) const {
    const std::size_t held = tokens.size();
    if (count <= static_cast<std::size_t>(context_length) - held) return;
    const char* limit = is_models_length ? "the model's context length of " : "the chosen context length of ";
    if (held == 0)
      fail(ErrorCode::over_limit, "a prompt of ", count, " tokens is past ", limit, context_length);
    fail(ErrorCode::over_limit, "the context has ", held, " tokens, and ", count, " more would be past ",
         limit, context_length);
  }

  std::span<const float> scores() {
    require(!tokens.empty(), "the context is empty: append a prompt first");
    while (decoder.length() < std::ssize(tokens))
      decoder.read_piece(std::span(tokens).subspan(static_cast<std::size_t>(decoder.length())));
    return decoder.scores();
  }

  Index context_length;
  bool is_models_length;
  std::vector<Token> end_tokens;
  std::vector<Token> tokens;
  Decoder decoder;
  Sampler sampler;
};

Result<Generator> Generator::open(const std::string& folder, const GeneratorOptions& options) {
  return guarded(ErrorCode::invalid_model, [&] {
    constexpr Index usual_context = 8192;
    constexpr ErrorCode wrong = ErrorCode::invalid_argument;
    check_sampling(options.sampling);
    require(options.piece > 0, wrong, "a piece must have at least one token, not ", options.piece);
    require(options.plan.context >= 0, wrong, "the context length cannot be ", options.plan.context);
    require(!options.plan.release_weights, wrong,
            "a generator plans for each new number of tokens, so it cannot release the weights");
    const ModelFolder files(folder);
    GeneratorOptions settled = options;
    Index& context = settled.plan.context;
    context = std::min(context > 0 ? context : usual_context, files.context_length());
    return Generator(std::make_unique<Impl>(files, settled));
  });
}

Generator::Generator(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Generator::Generator(Generator&&) noexcept = default;
Generator& Generator::operator=(Generator&&) noexcept = default;
Generator::~Generator() = default;

Result<> Generator::append(std::span<const Token> tokens) {
  return guarded([&] {
    impl_->require_room(tokens.size());
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      require(tokens[i] >= 0 && tokens[i] < vocabulary_size(), "the token ", tokens[i], " at index ", i,
              " is outside the vocabulary of ", vocabulary_size());
    }
    // One by one, as they may be a part of the context itself. That has its room, and so does not move.
    for (const Token token : tokens) impl_->tokens.push_back(token);
  });
}

Result<Token> Generator::next() {
  return guarded([&] {
    require(!impl_->decoder.session().cancelled(), ErrorCode::cancelled, "the generator was cancelled");
    impl_->require_room(1);
    const Token token = impl_->sampler.choose(impl_->scores(), impl_->tokens);
    impl_->tokens.push_back(token);
    return token;
  });
}

Result<std::span<const float>> Generator::scores() {
  return guarded([&] { return impl_->scores(); });
}

Result<> Generator::rewind(Index length) {
  return guarded([&] {
    require(length >= 0 && length <= std::ssize(impl_->tokens), "cannot rewind to ", length,
            " tokens, as the context has ", impl_->tokens.size());
    impl_->tokens.resize(static_cast<std::size_t>(length));
    Decoder& decoder = impl_->decoder;
    // The last token is read again, for its scores.
    if (length < decoder.length() || (length == decoder.length() && decoder.scores().empty()))
      decoder.rewind(std::max<Index>(length - 1, 0));
  });
}

Result<> Generator::set_sampling(const Sampling& sampling) {
  return guarded([&] { impl_->sampler.reset(sampling); });
}

void Generator::cancel() { impl_->decoder.session().cancel(); }
void Generator::resume() { impl_->decoder.session().resume(); }

std::span<const Token> Generator::tokens() const { return impl_->tokens; }
Index Generator::context_length() const { return impl_->context_length; }
Index Generator::vocabulary_size() const { return impl_->decoder.vocabulary_size(); }
const std::vector<Token>& Generator::end_tokens() const { return impl_->end_tokens; }
bool Generator::is_end(Token token) const { return std::ranges::count(impl_->end_tokens, token) > 0; }
Plan Generator::plan() const { return impl_->decoder.session().plan(); }

}  // namespace tilefold
