# shellcheck shell=bash disable=SC2154
# The parts of gpu-check. Each runs in the scratch folder $work, in a process of its own, and its
# last line is its finding. `run` sets $top, $work, $skip_status and $PYTHON.

fail() {
  echo "$*"
  exit 1
}

# For a part that needs more of the machine than the archive asks for.
skip() {
  echo "$*"
  exit "$skip_status"
}

stepscope() { "$top/bin/stepscope" "$@"; }

# The value of a row of doctor's report.
doctor_says() { sed -n "s/^$1  *//p" "$work/doctor"; }

card_name() { doctor_says 'GPU 0' | cut -d , -f 1-3 | grep . || echo none; }

is_rig() { [[ $(card_name) == 'host rig,'* ]]; }

check_machine() {
  stepscope doctor ${PYTHON:+--python "$top/python"} >"$work/doctor" 2>&1 ||
    fail "stepscope does not run here: $(tail -n 1 "$work/doctor")"
  [[ $(card_name) != none ]] || fail "no usable GPU: $(doctor_says Driver)"
  card_name
}

# The engine needs CUDA 13. That it cannot run is no fault on a machine that is set up for CUDA 12.
require_engine() {
  local training
  training=$(doctor_says 'Train on a GPU')
  [[ $training != yes ]] || return 0
  if [[ $(doctor_says Driver) == *'up to CUDA 12.'* ]] ||
    [[ $(doctor_says PyTorch) == *'for CUDA 12.'* && $training == *'cannot open shared object'* ]]; then
    skip "the engine needs CUDA 13, and this machine has 12"
  fi
  [[ $training != *'cannot open shared object'* ]] || training+="; set PYTHON, CUDA_HOME or LD_LIBRARY_PATH"
  fail "${training#no: }"
}

# The tests of a GoogleTest program that match a filter. One at least must run, and only those
# that need a second GPU may skip.
check_tests() {
  "$top/bin/tests/$1" --gtest_filter="$2" --gtest_brief=1 2>&1 | tee "$1.out"
  local code=${PIPESTATUS[0]} passed failed skipped
  passed=$(awk '/^\[  PASSED  \]/ { print $4 }' "$1.out")
  failed=$(grep -c '^\[  FAILED  \]' "$1.out")
  [[ -n $passed ]] || fail "$1 ended early, with status $code"
  ((code == 0)) || fail "$failed failed and $passed passed in $1"
  skipped=$(awk '/^\[  SKIPPED \] [0-9]/ { count = $4 } END { print count + 0 }' "$1.out")
  ((skipped == $(grep -c '^needs a GPU beside' "$1.out"))) || fail "$skipped skipped in $1"
  ((passed > 0)) || fail "$1 has no tests named $2"
  ((skipped == 0)) || passed="$skipped needed a second GPU and $passed"
  echo "$passed passed in $1"
}

check_operators() { check_tests engine_operators_test 'Cuda*'; }

check_fusion() {
  is_rig || export STEPSCOPE_TEST_SEEDS=12
  check_tests compile_test 'Cuda*'
}

check_runtime() { check_tests engine_cuda_test '*'; }

# count TRACE "VIEW WHERE ...": sets $rows.
count() {
  rows=$(stepscope sql "$1" "SELECT count(*) FROM $2" --csv | tail -n 1 | tr -d '\r')
  [[ $rows =~ ^[0-9]+$ ]] || fail "$1 cannot be read"
}

# expect_none TRACE WHAT "VIEW WHERE ...": shows some of the rows, if there are any.
expect_none() {
  count "$1" "$3"
  ((rows > 0)) || return 0
  stepscope sql "$1" "SELECT * FROM $3 LIMIT 10" --csv
  fail "$1 has $2 ($rows)"
}

# expect_linked TRACE CALLS: each launching call whose name is like CALLS has its kernel, and each
# kernel its launch. The only health issue may be $allowed_issue. Sets $kernels.
expect_linked() {
  count "$1" kernels
  kernels=$rows
  ((kernels > 0)) || fail "$1 has no kernels; doctor's 'Record GPU work' is $(doctor_says 'Record GPU work')"
  expect_none "$1" "launches without a kernel" "spans WHERE role = 'launch' AND name LIKE '$2'
    AND correlation NOT IN (SELECT correlation FROM kernels WHERE correlation IS NOT NULL)"
  expect_none "$1" "kernels without a launch" "kernels WHERE launch_ns IS NULL"
  expect_none "$1" "health issues" "health WHERE code != '${allowed_issue:-}'"
}

# gpt_command PRECISION: sets $gpt and $steps. The rig takes seconds for what a GPU does at once.
gpt_command() {
  local size=(--size large)
  steps=20
  if is_rig; then size=(--size tiny --batch 1 --threads 1) steps=2; fi
  gpt=("$top/bin/samples/gpt" --device cuda --precision "$1" --steps "$steps" "${size[@]}")
}

# check_gpt PRECISION VERDICT: the verdict is what fp32-matmul must answer.
check_gpt() {
  local trace=$1.sqlite verdict
  gpt_command "$1"
  stepscope record --quiet --all-detail -o "$trace" -- "${gpt[@]}" 2>&1 | tee "$1.out"
  ((PIPESTATUS[0] == 0)) || fail "gpt failed: $(grep -v '^stepscope: wrote' "$1.out" | tail -n 1)"
  ! grep -qiE 'loss -?(nan|inf)' "$1.out" || fail "the loss is not finite"

  expect_linked "$trace" %
  expect_none "$trace" "kernels of a step without an operator" "kernels WHERE step IS NOT NULL AND operator IS NULL"
  count "$trace" "(SELECT DISTINCT step FROM kernels WHERE step IS NOT NULL)"
  ((rows == steps)) || fail "$rows of $steps steps have kernels"

  stepscope sql "$trace" "SELECT role, precision, count(*) AS count, name FROM kernels
    GROUP BY name ORDER BY sum(duration_ns) DESC LIMIT 25" --csv
  count "$trace" "kernels WHERE role = 'matmul' AND precision = '$1'"
  ((rows > 0)) || fail "no kernel is recognised as a matmul in $1"
  verdict=$(stepscope report "$trace" --json - | sed -n 's/.*"fp32-matmul": *"\([a-z-]*\)".*/\1/p')
  if is_rig && [[ $2 == finding && $verdict == clean ]]; then
    verdict="not judged, since it weighs kernels by time and the rig's times mean nothing"
  elif [[ $verdict != "$2" ]]; then
    fail "fp32-matmul answers '$verdict', and should answer '$2'"
  fi
  echo "$kernels kernels, each with its launch; fp32-matmul: $verdict"
}

check_fp32() { check_gpt fp32 finding; }
check_tf32() { check_gpt tf32 clean; }

# The launches that a graph captures run nothing, so only the launches of graphs need kernels.
check_windows() {
  local replays=3 trace
  "$top/bin/tests/two_windows" windows-1.sqlite windows-2.sqlite "$replays" || fail "two_windows ended with status $?"
  for trace in windows-1.sqlite windows-2.sqlite; do
    expect_linked "$trace" '%GraphLaunch%'
    count "$trace" "(SELECT DISTINCT correlation FROM spans WHERE name LIKE '%GraphLaunch%')"
    ((rows >= replays)) || fail "$trace has $rows of $replays graph launches"
  done
  echo "in both recordings of one process, each graph launch has its kernels"
}

# expect_figure WHAT EXPECTED SQL: of the events of the GPU's memory in pytorch.sqlite.
expect_figure() {
  local found
  found=$(stepscope sql pytorch.sqlite "SELECT $3 FROM memory_events WHERE device = 'cuda:0'" --csv |
    tail -n 1 | tr -d '\r')
  [[ $found == "$2" ]] || fail "$1 is '$found' bytes in the trace, and should be $2"
}

# expect_memory STEPS WEIGHT_BYTES PEAK RESERVED_PEAK, as train_pytorch.py prints them.
expect_memory() {
  local category
  expect_figure "the peak" "$3" "max(total_bytes)"
  expect_figure "the reserved peak" "$4" "max(reserved_bytes)"
  for category in "parameter $2" "gradient $(($1 * $2))" "optimizer_state $((2 * $2))"; do
    expect_figure "all that was allocated as ${category% *}" "${category#* }" \
      "sum(bytes) FILTER (WHERE action = 'allocate' AND category = '${category% *}')"
  done
}

# The trace may lack only what doctor has said that this machine cannot build.
check_pytorch() {
  local bridge figures checked=launch
  [[ -n $PYTHON ]] || skip "there is no Python on PATH; PYTHON names one"
  "$top/python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' ||
    skip "$PYTHON has no PyTorch that can use the GPU; PYTHON names another"
  bridge=$(doctor_says 'Record operators')
  # If doctor gave up on a slow first import, it has excused nothing.
  [[ $(doctor_says 'Record PyTorch') == yes ]] || bridge=yes
  STEPSCOPE_CACHE_DIR=$work stepscope record --all-detail -o pytorch.sqlite -- \
    "$top/python" "$top/train_pytorch.py" >pytorch.out
  local code=$?
  tail -n 20 "$work"/bridges/*/build.log
  ((code == 0)) || fail "the training ended with status $code"
  read -ra figures < <(tail -n 1 pytorch.out)

  [[ $bridge == yes ]] || allowed_issue=omitted
  expect_linked pytorch.sqlite %
  count pytorch.sqlite steps
  ((rows == figures[0])) || fail "the trace has $rows of ${figures[0]} steps"
  if [[ $bridge == yes* ]]; then
    expect_none pytorch.sqlite "kernels of a step without an operator" "kernels WHERE step IS NOT NULL AND operator IS NULL"
    checked="launch and operator"
  fi
  if [[ $bridge == yes* && $bridge != *'CUDA memory'* ]]; then
    expect_memory "${figures[@]}"
    echo "$kernels kernels, each with its $checked; CUDA memory agrees with PyTorch $(doctor_says PyTorch)"
  else
    echo "$kernels kernels, each with its $checked; no more was checked, since 'Record operators' is $bridge"
  fi
}

# time_steps KIND [COMMAND...]: runs gpt under the command, and adds its median step to KIND.ms.
time_steps() {
  "${@:2}" "${gpt[@]}" >timed.out 2>&1 || fail "gpt failed: $(tail -n 1 timed.out)"
  sed -n 's/^median step \(.*\) ms$/\1/p' timed.out | grep . >>"$1.ms" || fail "gpt gave no step time"
}

time_plain() { time_steps plain; }
time_recorded() { time_steps recorded stepscope record --quiet --force --all-detail -o overhead.sqlite --; }

median_of() { sort -g | awk '{ all[NR] = $1 } END { print (all[int((NR + 1) / 2)] + all[int(NR / 2) + 1]) / 2 }'; }

# The order alternates, so that a card that is warming up favours neither.
check_overhead() {
  local pairs=0 most_pairs=6 enough_s=45
  if is_rig; then most_pairs=2; fi
  gpt_command tf32
  while ((pairs < most_pairs && (pairs < 2 || SECONDS < enough_s))); do
    if ((pairs++ % 2 == 0)); then time_plain && time_recorded; else time_recorded && time_plain; fi
  done
  count overhead.sqlite kernels
  ((rows > 0)) || fail "the recorded runs traced no kernels, so their time is not that of tracing"
  if is_rig; then
    echo "$pairs pairs of runs; the host rig's times are not given"
    return
  fi
  paste plain.ms recorded.ms | awk '{ printf "%.2f\n", 100 * ($2 / $1 - 1) }' | sort -g >percent
  printf 'gpt in TF32: step %.2f ms, recorded %.2f ms; overhead %+.1f%% (%+.1f%% to %+.1f%% over %d pairs)\n' \
    "$(median_of <plain.ms)" "$(median_of <recorded.ms)" "$(median_of <percent)" \
    "$(head -n 1 percent)" "$(tail -n 1 percent)" "$pairs"
}
