#include <iostream>

#include "base/error.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs.h"
#include "exporters/query_output.h"
#include "inputs/queryable_trace.h"

namespace stepscope::cli {
namespace {

class SqlCommand final : public Command {
 public:
  About about() const override {
    return {"sql", "Query a trace with SQL.",
            R"(stepscope sql run.sqlite "SELECT number, duration_ns FROM steps")"};
  }

  void declare(Arguments& arguments) override {
    arguments.add(words_, {"INPUT",
                           "Inputs as for report, and last the QUERY, over the views spans, "
                           "kernels, allocations, steps, counters and compiles."});
    inputs_.declare_step_range(arguments);
    arguments.add(format_,
                  {.names = "--format",
                   .help = "The default is table. arrays is JSON whose first row holds the names.",
                   .choices = {"table", "csv", "json", "arrays"}});
    arguments.add(as_csv_, {"--csv", "Short for --format csv."});
    arguments.add(as_json_, {"--json", "Short for --format json."});
  }

  int run() override {
    trace::Query query = prepare();
    if (as_json_ || format_ == "json") {
      exporters::write_json(query, std::cout);
    } else if (as_csv_ || format_ == "csv") {
      exporters::write_csv(query, std::cout);
    } else if (format_ == "arrays") {
      exporters::write_json_arrays(query, std::cout);
    } else {
      exporters::write_table(query, std::cout);
    }
    flush_results();
    return 0;
  }

 private:
  trace::Query prepare() {
    if (words_.size() < 2) throw Error{"QUERY is required; see `stepscope sql --help`"};
    const std::string& query = words_.back();
    inputs_.set_paths({words_.begin(), words_.end() - 1});
    std::optional<inputs::QueryableTrace> trace;
    inputs_.open([&](const inputs::Job& job) { trace.emplace(job, query); });
    // The query keeps a temporary file open after its name is gone, so a kill leaves nothing.
    return {trace.value().path(), query};
  }

  std::vector<std::string> words_;
  Inputs inputs_;
  std::string format_;
  bool as_csv_ = false;
  bool as_json_ = false;
};

}  // namespace

std::unique_ptr<Command> make_sql_command() { return std::make_unique<SqlCommand>(); }

}  // namespace stepscope::cli
