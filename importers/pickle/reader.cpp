#include "importers/pickle/reader.h"

#include <algorithm>
#include <deque>
#include <optional>

#include "importers/byte_reader.h"
#include "importers/pickle/value_stack.h"

namespace stepscope::importers::pickle {
namespace {

// By the names that Python's pickletools gives them.
enum class Opcode : std::uint8_t {
  additems = 0x90,
  append = 'a',
  appends = 'e',
  binbytes = 'B',
  binbytes8 = 0x8e,
  binfloat = 'G',
  binget = 'h',
  binint = 'J',
  binint1 = 'K',
  binint2 = 'M',
  binput = 'q',
  binstring = 'T',
  binunicode = 'X',
  binunicode8 = 0x8d,
  bytearray8 = 0x96,
  dict = 'd',
  dup = '2',
  empty_dict = '}',
  empty_list = ']',
  empty_set = 0x8f,
  empty_tuple = ')',
  frame = 0x95,
  frozenset = 0x91,
  list = 'l',
  long1 = 0x8a,
  long4 = 0x8b,
  long_binget = 'j',
  long_binput = 'r',
  mark = '(',
  memoize = 0x94,
  newfalse = 0x89,
  newtrue = 0x88,
  none = 'N',
  pop = '0',
  pop_mark = '1',
  proto = 0x80,
  setitem = 's',
  setitems = 'u',
  short_binbytes = 'C',
  short_binstring = 'U',
  short_binunicode = 0x8c,
  stop = '.',
  tuple = 't',
  tuple1 = 0x85,
  tuple2 = 0x86,
  tuple3 = 0x87,
};

// GLOBAL, INST, OBJ, REDUCE, BUILD, the persistent ids, NEWOBJ, the extensions, STACK_GLOBAL and
// the buffers that travel outside the pickle.
constexpr std::string_view object_opcodes = "cioRbPQ\x81\x92\x82\x83\x84\x93\x97\x98";

class CutOff : public std::exception {};

class Reader {
 public:
  Reader(InputStream& input, std::span<const Value> record_keys, Document& document)
      : bytes_{input}, record_keys_{record_keys}, document_{document}, stack_{document} {}

  Outcome run() {
    Outcome outcome;
    try {
      outcome.ending = run_to_ending();
      outcome.root = outcome.ending == Ending::whole ? root_ : stack_.close_all();
    } catch (const OverLimit& limit) {
      outcome = {
          .root = close_within_limits(), .ending = Ending::over_limit, .limit = limit.what()};
    }
    outcome.bytes_read = bytes_.position();
    return outcome;
  }

 private:
  Ending run_to_ending() {
    try {
      std::optional<Ending> ending;
      while (!ending) {
        if (bytes_.position() - last_record_ > limits_.bytes_without_record) {
          throw OverLimit{"has more than " + std::to_string(limits_.bytes_without_record) +
                          " bytes without a record"};
        }
        ending = execute(static_cast<Opcode>(number(1)));
      }
      return *ending;
    } catch (const CutOff&) {
      return Ending::cut_off;
    } catch (const Malformed&) {
      return Ending::damaged;
    }
  }

  Value close_within_limits() {
    try {
      return stack_.close_all();
    } catch (const OverLimit&) {
      return Value::none;
    }
  }

  std::optional<Ending> execute(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case proto: number(1); break;
      case frame: number(8); break;
      case stop: root_ = stack_.top(); return Ending::whole;

      case binfloat: number(8); [[fallthrough]];
      case none: stack_.push(Value::none); break;
      case newfalse: push_integer(0); break;
      case newtrue: push_integer(1); break;
      case binint1: push_integer(number(1)); break;
      case binint2: push_integer(number(2)); break;
      case binint: push_long(4); break;
      case long1: push_long(number(1)); break;
      case long4: push_long(number(4)); break;

      case short_binunicode:
      case short_binbytes:
      case short_binstring: push_text(number(1)); break;
      case binunicode:
      case binbytes:
      case binstring: push_text(number(4)); break;
      case binunicode8:
      case binbytes8:
      case bytearray8: push_text(number(8)); break;

      case empty_dict: stack_.push(document_.add_container(Type::dict)); break;
      case empty_list:
      case empty_set:
      case empty_tuple: stack_.push(document_.add_container(Type::list)); break;
      case tuple1: stack_.collect_from(stack_.start_of_last(1), Type::list); break;
      case tuple2: stack_.collect_from(stack_.start_of_last(2), Type::list); break;
      case tuple3: stack_.collect_from(stack_.start_of_last(3), Type::list); break;
      case tuple:
      case frozenset:
      case list: stack_.collect_from(stack_.pop_mark(), Type::list); break;
      case dict: stack_.collect_from(stack_.pop_mark(), Type::dict); break;
      case append: stack_.append_from(stack_.start_of_last(1), Type::list); break;
      case appends:
      case additems: stack_.append_from(stack_.pop_mark(), Type::list); break;
      case setitem: set_items_from(stack_.start_of_last(2)); break;
      case setitems: set_items_from(stack_.pop_mark()); break;

      case mark: stack_.mark(); break;
      case dup: stack_.push(stack_.top()); break;
      case pop: stack_.drop_from(stack_.start_of_last(1)); break;
      case pop_mark: stack_.drop_from(stack_.pop_mark()); break;

      case memoize: remember(memo_.size()); break;
      case binput: remember(number(1)); break;
      case long_binput: remember(number(4)); break;
      case binget: recall(number(1)); break;
      case long_binget: recall(number(4)); break;

      default:
        return object_opcodes.find(static_cast<char>(opcode)) == std::string_view::npos
                   ? Ending::damaged
                   : Ending::python_object;
    }
    return std::nullopt;
  }

  // Little-endian.
  std::uint64_t number(std::size_t size) {
    std::uint64_t result = 0;
    for (std::size_t at = 0; at < size; ++at) {
      const int byte = bytes_.next();
      if (byte == ByteReader::end) throw CutOff{};
      result |= static_cast<std::uint64_t>(byte) << (8 * at);
    }
    return result;
  }

  std::string_view text(std::uint64_t size) {
    // A length that damage made huge may just as well lead to the end of the file.
    if (!bytes_.read(std::min<std::uint64_t>(size, limits_.text_bytes), text_)) throw CutOff{};
    if (size > limits_.text_bytes)
      throw OverLimit{"has a value of more than " + std::to_string(limits_.text_bytes) + " bytes"};
    return text_;
  }

  void push_text(std::uint64_t size) { stack_.push(document_.add_text(text(size))); }

  void push_integer(std::uint64_t bits) {
    stack_.push(document_.add_integer(static_cast<std::int64_t>(bits)));
  }

  // In two's complement.
  void push_long(std::uint64_t size) {
    if (size > sizeof(std::uint64_t)) {
      text(size);
      stack_.push(Value::none);
      return;
    }
    const std::uint64_t sign = size == 0 ? 0 : std::uint64_t{1} << (8 * size - 1);
    push_integer((number(size) ^ sign) - sign);
  }

  void set_items_from(std::size_t start) {
    const Value dict = stack_.append_from(start, Type::dict);
    const auto has = [&](Value key) { return document_.find(dict, key) != Value::none; };
    if (dict > newest_record_ && std::ranges::any_of(record_keys_, has)) {
      newest_record_ = dict;
      last_record_ = bytes_.position();
    }
  }

  void remember(std::uint64_t index) {
    if (index >= limits_.memo_entries)
      throw OverLimit{"has more than " + std::to_string(limits_.memo_entries) + " memo entries"};
    // Writers count up, so an index far ahead would only make us allocate.
    if (index > bytes_.position()) throw Malformed{};
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = stack_.top();
  }

  void recall(std::uint64_t index) {
    if (index >= memo_.size()) throw Malformed{};
    stack_.push(memo_[index]);
  }

  ByteReader bytes_;
  std::span<const Value> record_keys_;
  Document& document_;
  Limits limits_ = document_.limits();
  ValueStack stack_;
  std::deque<Value> memo_;
  std::string text_;
  Value root_ = Value::none;
  Value newest_record_ = Value::none;
  std::uint64_t last_record_ = 0;
};

}  // namespace

bool has_header(std::string_view head) {
  return head.size() >= 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5;
}

Outcome read(InputStream& input, std::span<const Value> record_keys, Document& document) {
  return Reader{input, record_keys, document}.run();
}

}  // namespace stepscope::importers::pickle
