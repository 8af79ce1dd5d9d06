#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <new>

#include "cli/commands.h"
#include "cli/library.h"
#include "cli/output.h"
#include "cli/private_api.h"

namespace tilert::cli {
namespace {

enum ExitStatus : int { kDone = 0, kBadInput = 1, kUsage = 2, kBug = 70 };

/// All of `text` as a number.
template <class Number>
std::optional<Number> parse(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

autotune::Number parse_argument(const std::string& text) {
  if (text == "True" || text == "true") return int64_t{1};
  if (text == "False" || text == "false") return int64_t{0};
  if (const auto integer = parse<int64_t>(text)) return *integer;
  if (const auto bits = parse<uint64_t>(text)) return static_cast<int64_t>(*bits);
  if (const auto real = parse<double>(text)) return *real;
  throw CLI::ValidationError("--arg", format("'{}' is not a number, True or False", text));
}

autotune::Shard parse_shard(const std::string& text) {
  const size_t slash = text.find('/');
  const auto index = parse<size_t>(text.substr(0, slash));
  const auto count = parse<size_t>(slash == std::string::npos ? "" : text.substr(slash + 1));
  if (!index || !count || *count == 0 || *index > *count)
    throw CLI::ValidationError("--shard", format("'{}' is not I/N with I from 1 to N, or from 0 to N - 1", text));
  return {(*index == 0 ? *count : *index) - 1, *count};
}

/// An option that may be given many times, each time as NAME=VALUE. The last for a name counts.
template <class Value, class Convert = std::identity>
void add_assignments(CLI::App& command, const std::string& flag, const std::string& form,
                     std::map<std::string, Value>& values, const std::string& help, Convert convert = {}) {
  const auto assign = [=, &values](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const size_t equals = text.find('=');
      if (equals == 0 || equals == std::string::npos || equals + 1 == text.size())
        throw CLI::ValidationError(flag, format("'{}' is not of the form {}", text, form));
      values.insert_or_assign(text.substr(0, equals), convert(text.substr(equals + 1)));
    }
  };
  command.add_option_function<std::vector<std::string>>(flag, assign, help)->type_name(form)->allow_extra_args(false);
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", format("tilert {}", tilert_version_string()));
    app_.require_subcommand(0, 1);
    add_compile();
    add_launches();
    add_tune();
    add_pack();
    add_database_commands();
    add_listings();
    add_layout();
    // The empty group hides it from the help: only the library runs it.
    app_.add_subcommand("worker")->group("")->callback([] { require(tilert_private_serve()); });
  }

  /// Runs the command, or prints help or what is wrong with the command line.
  ExitStatus execute(int count, char** arguments) {
    try {
      app_.parse(count, arguments);
      if (app_.get_subcommands().empty()) throw CLI::CallForHelp();
    } catch (const CLI::Success& request) {
      if (count > 1) return static_cast<ExitStatus>(app_.exit(request));
      report(app_.help());
      return kUsage;
    } catch (const CLI::ParseError& error) {
      const std::vector<CLI::App*> chosen = app_.get_subcommands();
      report(format("error: {}\nnote: 'tilert {}--help' lists what may be given", error.what(),
                    chosen.empty() ? "" : chosen.front()->get_name() + " "));
      return kUsage;
    }
    return kDone;
  }

 private:
  static void add_database(CLI::App& command, std::string& database) {
    command.add_option("--db", database, "The store of compiled kernels and tuning results")->type_name("FILE");
  }

  void add_include(CLI::App& command) {
    command.add_option("-I", kernel_.include_directories, "A folder to search for imports")
        ->type_name("DIR")
        ->check(CLI::Validator(CLI::ExistingDirectory).description(""))
        ->allow_extra_args(false);
  }

  CLI::App& add_kernel_command(const std::string& name, const std::string& help) {
    CLI::App& command = *app_.add_subcommand(name, help);
    command
        .add_option("KERNEL", kernel_.name,
                    "file.py:entry, file.py if it has one entry, or a standard kernel: std.gemm")
        ->type_name("")
        ->required();
    add_assignments(command, "-D", "NAME=VALUE", kernel_.defines, "A compile-time parameter, as a Python expression");
    add_include(command);
    add_database(command, kernel_.database);
    command.add_flag("--no-db", kernel_.no_database, "Read and write no store")->excludes("--db");
    return command;
  }

  CLI::App& add_launch_command(const std::string& name, const std::string& help) {
    CLI::App& command = add_kernel_command(name, help);
    command.add_option("--device", launch_.device, "auto (the default), cpu, cuda:N, hip:N or sim:TARGET")
        ->type_name("D");
    add_assignments(command, "--arg", "NAME=VALUE", launch_.arguments, "A scalar or a dynamic size", parse_argument);
    return command;
  }

  void add_compile() {
    CLI::App& command = add_kernel_command("compile", "Compile a kernel; needs no GPU");
    command.add_option("--target", compile_.target, "cpu, sm_80, sm_90a, ...; by default this machine's")
        ->type_name("T");
    command.add_option("--emit", compile_.emit, "What to write; binary by default")
        ->type_name("")
        ->check(CLI::IsMember({"tile-ir", "thread-ir", "llvm", "asm", "object", "binary", "json"}));
    command.add_option("-o", compile_.output, "Where to write it; by default NAME.tilert, or standard output for text")
        ->type_name("FILE");
    command.add_flag("--explain", compile_.explain, "Say which path each operation took, and why not a faster one");
    command.callback([this] { compile(kernel_, compile_); });
  }

  void add_launches() {
    CLI::App& running = add_launch_command("run", "Run a kernel on .npy files");
    add_assignments(running, "--in", "NAME=FILE.npy", files_.inputs, "A tensor's contents; the others start as zeros");
    add_assignments(running, "--out", "NAME=FILE.npy", files_.outputs, "Where to save a tensor afterwards");
    running.callback([this] { run(kernel_, launch_, files_); });

    CLI::App& checking = add_launch_command("check", "Compare a kernel with the CPU's plain lowering");
    checking.add_option("--tolerance", tolerance_, "From 0 to 1, in place of the one that goes with the dtypes")
        ->type_name("X")
        ->check(CLI::Range(0.0, 1.0).description(""));
    checking.callback([this] { check(kernel_, launch_, tolerance_); });

    add_launch_command("bench", "Time a kernel").callback([this] { bench(kernel_, launch_); });
  }

  void add_tune() {
    CLI::App& command = *app_.add_subcommand("tune", "Find and store the fastest configurations");
    command.add_option("CONFIG", tune_.config, "A TOML file of kernels, sizes and spaces")->type_name("")->required();
    command
        .add_option("--device", tune_.devices, "In place of the file's; several share the work, and 'all' is every GPU")
        ->type_name("D,...")
        ->delimiter(',')
        ->allow_extra_args(false);
    add_database(command, tune_.database);
    const auto set_shard = [this](const std::string& text) { tune_.shard = parse_shard(text); };
    command.add_option_function<std::string>("--shard", set_shard, "Run only every Nth search")->type_name("I/N");
    command.add_flag("--retune", tune_.again, "Repeat even the searches that the store has results of");
    command.add_flag("--in-process", tune_.in_process, "Run trials with no worker, so that a crash ends the run");
    command.callback([this] { tune(tune_); });
  }

  void add_pack() {
    CLI::App& command = *app_.add_subcommand("pack", "Compile the winners into a store to ship; needs no GPU");
    command.add_option("CONFIG", pack_.config, "The TOML file that was tuned")->type_name("")->required();
    command.add_option("--target", pack_.targets, "cpu, sm_80, sm_90a, ...")
        ->type_name("T...")
        ->delimiter(',')
        ->required();
    command.add_option("-o", pack_.output, "The store to write")->type_name("FILE")->required();
    add_database(command, pack_.database);
    command.callback([this] { pack(pack_); });
  }

  void add_database_commands() {
    std::string& path = kernel_.database;
    CLI::App& database = *app_.add_subcommand("db", "Look after a store")->require_subcommand(1);
    add_database(database, path);
    const auto add = [&](const std::string& name, const std::string& help, std::function<void()> action) {
      CLI::App* command = database.add_subcommand(name, help)->callback(std::move(action));
      add_database(*command, path);
      return command;
    };
    add("list", "List tuning results and compiled kernels", [&] {
      list_database(path, as_json_);
    })->add_flag("--json", as_json_, "As JSON, with every trial");
    add("merge", "Copy other stores into this one", [&] { merge_databases(path, others_); })
        ->add_option("OTHER", others_, "The stores to copy from")
        ->type_name("")
        ->required();
    CLI::App& pruning =
        *add("prune", "Drop compiled kernels that this tilert would not use", [&] { prune_database(path, pruning_); });
    const auto set_days = [this](const std::string& text) {
      pruning_.days = parse<uint32_t>(text);
      if (!pruning_.days)
        throw CLI::ValidationError("--older-than", format("'{}' is not a whole number of days, 0 or more", text));
    };
    pruning.add_option_function<std::string>("--older-than", set_days, "Also those compiled this long ago")
        ->type_name("DAYS");
    const auto set_size = [this](const std::string& text) {
      pruning_.max_bytes = autotune::parse_bytes(text);
      if (!pruning_.max_bytes)
        throw CLI::ValidationError("--max-size", format("'{}' is not a size such as 200MiB", text));
    };
    pruning.add_option_function<std::string>("--max-size", set_size, "Also the oldest, down to this much")
        ->type_name("SIZE");
    add("forget", "Drop the tuning results of a kernel", [&] { forget_tunings(path, kernel_.name); })
        ->add_option("KERNEL", kernel_.name, "Its name, as listed")
        ->type_name("")
        ->required();
    add("verify", "Check the file and every row of it", [&] { verify_database(path); });
    add("report", "Write a page of the tuning results", [&] { report_database(path, page_); })
        ->add_option("-o", page_, "Where; by default report.html")
        ->type_name("FILE");
  }

  void add_listings() {
    CLI::App& kernels = *app_.add_subcommand("list", "List the kernels of a file, with their parameters");
    kernels.add_option("FILE", kernel_.name, "A TileLang source; by default the standard kernels")->type_name("");
    add_include(kernels);
    kernels.callback([this] { list_kernels(kernel_); });

    app_.add_subcommand("devices", "List the devices of this machine")->callback(list_devices);
  }

  void add_layout() {
    CLI::App& command = *app_.add_subcommand("layout", "Show which thread or bank holds each element of a tile");
    command.add_option("WHAT", kernel_.name, "A kernel, a layout such as make_swizzled_layout, or INSTRUCTION:A")
        ->type_name("")
        ->required();
    command.add_option("--buffer", layout_.buffer, "Of the kernel; by default all are listed")->type_name("NAME");
    command.add_option("--target", layout_.target, "For the kernel; sm_90a by default")->type_name("T");
    add_assignments(command, "-D", "NAME=VALUE", kernel_.defines, "A compile-time parameter of the kernel");
    add_include(command);
    const auto add_pair = [&](const char* flag, std::vector<int64_t>& pair, const char* help, char between, int least) {
      return command.add_option(flag, pair, help)->delimiter(between)->expected(2)->check(CLI::Range(least, 1 << 16));
    };
    add_pair("--shape", layout_.shape, "For a named layout; 16x64 by default", 'x', 1)->option_text("RxC");
    command.add_option("--dtype", layout_.dtype, "For a named layout; float16 by default")->type_name("");
    add_pair("--rows", layout_.rows, "Those to show", ':', 0)->option_text("FIRST:END");
    add_pair("--columns", layout_.columns, "Those to show", ':', 0)->option_text("FIRST:END");
    command.add_option("--access", layout_.access, "Which of the listed accesses to mark")->type_name("N");
    command.add_option("-o", layout_.output, "Write a picture, not a table")->type_name("FILE.svg");
    command.callback([this] { show_layout(kernel_, layout_); });
  }

  CLI::App app_{"Compiles, runs and tunes TileLang kernels.", "tilert"};
  KernelOptions kernel_;
  CompileOptions compile_;
  LaunchOptions launch_;
  TensorFiles files_;
  TuneOptions tune_;
  PackOptions pack_;
  LayoutOptions layout_;
  std::vector<std::string> others_;
  store::Pruning pruning_;
  std::string page_ = "report.html";
  std::optional<double> tolerance_;
  bool as_json_ = false;
};

ExitStatus failed(ErrorCode code, std::string_view message) {
  report(message);
  return code == ErrorCode::Internal ? kBug : kBadInput;
}

}  // namespace
}  // namespace tilert::cli

int main(int count, char** arguments) {
  using namespace tilert;
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on the size of files is then a write that fails, like a full disk.
  try {
    return cli::CommandLine().execute(count, arguments);
  } catch (const Error& error) {
    return cli::failed(error.code(), error.render());
  } catch (const cli::LibraryError& error) {
    return cli::failed(error.code(), error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return cli::failed(ErrorCode::Io, format("error: {}: {}", error.path1().string(), error.code().message()));
  } catch (const std::bad_alloc&) {
    return cli::failed(ErrorCode::OutOfMemory, "error: out of memory");
  } catch (const std::exception& error) {
    return cli::failed(ErrorCode::Internal, format("error: a bug in tilert: {}", error.what()));
  }
}
