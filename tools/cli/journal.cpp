#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/message_json.hpp"
#include "cli/output.hpp"
#include "cli/record_json.hpp"
#include "model/names.hpp"

namespace tuowei2::cli {
namespace {

using journal::IdRange;

std::string journal_folder(const Arguments& given) {
  std::string folder = config::load(given.config_sources()).persist_dir;
  if (folder.empty()) throw UsageError{"--persist-dir is required, unless the configuration has persist-dir"};
  return folder;
}

journal::Progress shown_on(Progress& progress) {
  return [&progress](std::uint64_t done, std::uint64_t total) {
    progress.update(
        [&] { return fmt::format("read {} of {}", config::rough_size(done), config::rough_size(total)); });
  };
}

std::string damage_text(const journal::Damage& damage) {
  return fmt::format("{} at offset {}: {}", damage.file, damage.offset, damage.what);
}

std::string range_text(const IdRange& range) {
  if (range.last == IdRange::kOpen) return fmt::format("{} and any later", range.first);
  return range.first == range.last ? std::to_string(range.first)
                                   : fmt::format("{} to {}", range.first, range.last);
}

void write_report(JsonWriter& json, const journal::Report& report) {
  json.field("segments", report.segments);
  json.field("messages", report.messages);
  json.field("changes", report.changes);
  json.field("firstId", report.first_id);
  json.field("lastId", report.last_id);
  json.name("damage").array(report.damage, [&](const journal::Damage& damage) {
    json.object([&] {
      json.field("file", damage.file);
      json.field("offset", damage.offset);
      json.field("what", damage.what);
    });
  });
  json.name("lost").array(report.lost, [&](const IdRange& range) {
    json.object([&] {
      json.field("firstId", range.first);
      range.last == IdRange::kOpen ? json.name("lastId").null() : json.field("lastId", range.last);
    });
  });
  json.field("setAside", report.set_aside);
}

void print_report(const Arguments& given, const journal::Report& report) {
  if (given.has("--json")) return print_json_object([&](JsonWriter& json) { write_report(json, report); });
  Table table;
  table.add("segments:", report.segments);
  table.add("messages:", report.messages == 0 ? "0"
                                              : fmt::format("{}, ids {}", report.messages,
                                                            range_text({report.first_id, report.last_id})));
  table.add("other records:", report.changes);
  if (report.damage.empty()) table.add("damage:", "none");
  for (const journal::Damage& damage : report.damage) table.add("damage:", damage_text(damage));
  for (const IdRange& range : report.lost) table.add("lost ids:", range_text(range));
  for (const std::string& file : report.set_aside) table.add("set aside:", file);
  table.print();
}

void require_sound(const std::string& folder, const journal::Report& report) {
  if (report.damage.empty()) return;
  throw Error{
      TUOWEI2_DAMAGED,
      printable(fmt::format("the journal in {} is damaged, first in {}. To keep all that is readable, run "
                            "tuowei2-cli journal repair",
                            folder, damage_text(report.damage.front())))};
}

void run_verify(const Arguments& given) {
  const std::string folder = journal_folder(given);
  Progress progress;
  const journal::Report report = journal::verify_journal(folder, shown_on(progress));
  progress.clear();
  print_report(given, report);
  require_sound(folder, report);
}

void run_repair(const Arguments& given) {
  Progress progress;
  const journal::Report report = journal::repair_journal(journal_folder(given), shown_on(progress));
  progress.clear();
  print_report(given, report);
}

void print_only_message(const journal::FoundRecord& record) {
  const layout::MessageHeader* header = journal::as_message(record.bytes);
  if (header != nullptr)
    print_json_object([&](JsonWriter& json) { write_message(json, MessageView{*header}); });
}

void run_dump(const Arguments& given) {
  const std::string folder = journal_folder(given);
  RecordPrinter printer;
  journal::RecordVisitor visit = [&](const journal::FoundRecord& record) { printer.print(record); };
  if (given.has("--messages")) visit = print_only_message;
  Progress progress;
  const bool lines_show_progress = isatty(STDOUT_FILENO) == 1;
  require_sound(folder,
                journal::read_journal(folder, visit, lines_show_progress ? nullptr : shown_on(progress)));
}

}  // namespace

Command journal_command() {
  return {.name = "journal",
          .summary = "Check, print and repair a journal's files; needs no supervisor",
          .example = "tuowei2-cli journal verify --persist-dir /var/lib/tuowei2",
          .options = {{"--persist-dir", "FOLDER", "The journal's folder"}},
          .subcommands = {
              {"verify",
               "Check every checksum; fail if there is damage",
               "tuowei2-cli journal verify --persist-dir /var/lib/tuowei2",
               {},
               run_verify},
              {"dump",
               "Print every record as a line of JSON",
               "tuowei2-cli journal dump --persist-dir /var/lib/tuowei2 --messages",
               {{"--messages", "", "Only the messages, as send --jsonl reads them"}},
               run_dump},
              {"repair",
               "Set damage aside, keep all that is readable, and list the ids lost",
               "tuowei2-cli journal repair --persist-dir /var/lib/tuowei2",
               {},
               run_repair},
          }};
}

}  // namespace tuowei2::cli
