#include <array>
#include <iterator>

#include "cli/command.h"

namespace stepscope::cli {

std::vector<std::unique_ptr<Command>> make_commands() {
  std::array commands{make_record_command(), make_capture_command(), make_watch_command(),
                      make_report_command(), make_view_command(),    make_diff_command(),
                      make_check_command(),  make_import_command(),  make_export_command(),
                      make_sql_command(),    make_doctor_command(),  make_completions_command()};
  return {std::make_move_iterator(commands.begin()), std::make_move_iterator(commands.end())};
}

}  // namespace stepscope::cli
