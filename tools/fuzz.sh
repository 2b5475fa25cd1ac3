# shellcheck shell=bash
# Fuzzes the parsers with libFuzzer, under the address and undefined-behaviour sanitizers.
# Sourced by ./dev.

# fuzz_parser BUILD SEEDS NAME SECONDS. What it learns stays in BUILD/corpus, for the next run.
fuzz_parser() {
  local folder=$1 name=$3 inputs=("$2/$3")
  [[ $name != any_file ]] || inputs=("$2")
  [[ -d $2/$name ]] || die "there is no parser '$name'; see $2"
  mkdir -p "$folder/corpus/$name"
  "$folder/bin/fuzz_target" --parser="$name" -max_total_time="$4" -timeout=20 \
    -malloc_limit_mb=512 -artifact_prefix="$folder/$name-" "$folder/corpus/$name" "${inputs[@]}" \
    2>"$folder/$name.log" || {
    grep -v -e "^#" -e NEW_FUNC "$folder/$name.log" | tail -n 60 >&2
    return 1
  }
  echo "$name: $(tail -n 1 "$folder/$name.log")"
}
