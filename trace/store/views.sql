-- The stable interface of a trace, documented in docs/trace-format.md. Columns are only ever added.
-- Names are looked up by subquery, so a query pays only for the columns that it uses. Text 0,
-- site 0 and argument set 0 mean "none" and have no row, which makes them NULL.

CREATE VIEW sources AS
SELECT id, rank, name, nullif(framework, '') AS framework, nullif(host, '') AS host, pid, world_size,
  clock_base_ns - (SELECT offset_ns FROM source_clock WHERE id = source.id) AS origin_unix_ns,
  finished,
  -- Earlier recorders called PyTorch's guessed categories declared.
  iif(framework = 'pytorch' AND categories = 'declared', 'inferred', nullif(categories, ''))
    AS categories,
  exit_status
FROM source;

CREATE VIEW devices AS
SELECT device.id, source.rank, device.source,
  CASE WHEN type = 'cpu' OR ordinal IS NULL THEN nullif(type, '')
       ELSE nullif(type, '') || ':' || ordinal END AS device,
  nullif(device.name, '') AS name, nullif(vendor, '') AS vendor, capability / 10.0 AS capability,
  memory_bytes, nullif(properties, '') AS properties
FROM device JOIN source ON source.id = device.source;

CREATE VIEW health AS
SELECT source.rank, source_health.source, code, count, message, cause, severity
FROM source_health JOIN source ON source.id = source_health.source;

CREATE VIEW steps AS
SELECT source.rank, number, start_ns + clock.offset_ns AS start_ns, duration_ns, loader_wait_ns,
  compile_ns, peak_bytes, has_detail, inferred, step.source, gpu_done_ns, garbage_collection_ns,
  checkpoint_ns, evaluation_ns
FROM step
JOIN source ON source.id = step.source
JOIN source_clock AS clock ON clock.id = step.source;

CREATE VIEW step_groups AS
SELECT source.rank, first_number, last_number, count, start_ns + clock.offset_ns AS start_ns,
  end_ns + clock.offset_ns AS end_ns, duration_ns, loader_wait_ns, compile_ns, slowest_number,
  slowest_ns, peak_number, peak_bytes, durations, step_group.source, gpu_done_ns, nullif(costs, '') AS costs,
  garbage_collection_ns, checkpoint_ns, evaluation_ns
FROM step_group
JOIN source ON source.id = step_group.source
JOIN source_clock AS clock ON clock.id = step_group.source;

CREATE VIEW step_sources AS
SELECT source.rank, counted.name, count, counted.source
FROM source_step_count AS counted JOIN source ON source.id = counted.source;

CREATE VIEW spans AS
SELECT span.rowid AS id, source.rank,
  (SELECT CASE WHEN span.start_ns + clock.step_shift_ns < start_ns + duration_ns THEN number END
   FROM step WHERE source = clock.step_owner AND start_ns <= span.start_ns + clock.step_shift_ns
   ORDER BY start_ns DESC LIMIT 1) AS step,
  (SELECT value FROM text WHERE id = site.name) AS name,
  site.kind, nullif(site.role, '') AS role,
  span.start_ns + clock.offset_ns AS start_ns, span.duration_ns,
  thread.pid, thread.tid, nullif(thread.name, '') AS thread,
  (SELECT value FROM text WHERE id = span.module) AS module,
  (SELECT value FROM text WHERE id = given.shapes) AS shapes,
  (SELECT value FROM text WHERE id = given.dtypes) AS dtypes,
  given.flops, given.bytes,
  (SELECT value FROM text WHERE id = given.forward) AS forward,
  span.sequence, span.correlation,
  (SELECT value FROM text WHERE id = site.file) AS file, nullif(site.line, 0) AS line,
  (SELECT value FROM text WHERE id = given.stack) AS stack,
  (SELECT value FROM text WHERE id = given.extra) AS arguments,
  thread.source
FROM span
CROSS JOIN thread ON thread.id = span.thread
CROSS JOIN source ON source.id = thread.source
CROSS JOIN source_clock AS clock ON clock.id = thread.source
LEFT JOIN site ON site.id = span.site
LEFT JOIN argument_set AS given ON given.id = span.arguments;

CREATE VIEW gpu_events AS
WITH caller AS (
  SELECT thread.source, span.correlation, site.kind = 'runtime' AS is_launch,
    min(span.start_ns) AS start_ns, site.name, span.module
  FROM span
  CROSS JOIN thread ON thread.id = span.thread
  CROSS JOIN site ON site.id = span.site
  WHERE span.correlation IS NOT NULL
  GROUP BY 1, 2, 3),
event AS (
  SELECT gpu_event.rowid AS id, gpu_event.*, devices.rank, devices.source, devices.device AS label,
    launch.start_ns AS launch_ns, operator.name AS operator, operator.module,
    coalesce(launch.start_ns, operator.start_ns, gpu_event.start_ns) AS issued_ns
  FROM gpu_event
  CROSS JOIN devices ON devices.id = gpu_event.device
  LEFT JOIN caller AS launch ON launch.source = devices.source
    AND launch.correlation = gpu_event.correlation AND launch.is_launch = 1
  LEFT JOIN caller AS operator ON operator.source = devices.source
    AND operator.correlation = gpu_event.operator_id AND operator.is_launch = 0)
SELECT event.id, event.rank,
  (SELECT CASE WHEN event.issued_ns + clock.step_shift_ns < start_ns + duration_ns THEN number END
   FROM step WHERE source = clock.step_owner AND start_ns <= event.issued_ns + clock.step_shift_ns
   ORDER BY start_ns DESC LIMIT 1) AS step,
  (SELECT value FROM text WHERE id = site.name) AS name,
  site.kind, nullif(site.role, '') AS role, nullif(site.precision, '') AS precision,
  event.start_ns + clock.offset_ns AS start_ns, event.duration_ns,
  event.label AS device, event.stream, event.correlation,
  event.launch_ns + clock.offset_ns AS launch_ns,
  (SELECT value FROM text WHERE id = event.operator) AS operator,
  (SELECT value FROM text WHERE id = event.module) AS module,
  given.bytes,
  (SELECT value FROM text WHERE id = given.extra) AS arguments,
  event.source
FROM event
JOIN source_clock AS clock ON clock.id = event.source
LEFT JOIN site ON site.id = event.site
LEFT JOIN argument_set AS given ON given.id = event.arguments;

CREATE VIEW kernels AS SELECT * FROM gpu_events WHERE kind = 'kernel';

-- A collective is a kernel, or a span that launches none. What it is may be told by the kernel, by
-- its operator or by the span, and a recording keeps its number out of the shared arguments.
CREATE VIEW collectives AS
WITH launcher AS (
  SELECT thread.source, span.correlation, min(span.rowid) AS id
  FROM span CROSS JOIN thread ON thread.id = span.thread CROSS JOIN site ON site.id = span.site
  WHERE span.correlation IS NOT NULL AND site.kind IN ('operator', 'range')
  GROUP BY 1, 2),
launched AS (
  SELECT kernels.*, launcher.id AS span
  FROM kernels JOIN gpu_event ON gpu_event.rowid = kernels.id
  LEFT JOIN launcher ON launcher.source = kernels.source
    AND launcher.correlation = gpu_event.operator_id
  WHERE kernels.role = 'collective'),
call AS (
  SELECT launched.rank, launched.step, launched.name, launched.start_ns, launched.duration_ns,
    launched.device, spans.sequence, spans.bytes, spans.file, spans.line, launched.source,
    json_patch(coalesce(spans.arguments, '{}'), coalesce(launched.arguments, '{}')) AS labels
  FROM launched LEFT JOIN spans ON spans.id = launched.span
  UNION ALL
  SELECT rank, step, name, start_ns, duration_ns, 'cpu', sequence, bytes, file, line, source,
    coalesce(arguments, '{}')
  FROM spans
  WHERE role = 'collective' AND name NOT GLOB '?ccl:*'
    AND id NOT IN (SELECT span FROM launched WHERE span IS NOT NULL))
SELECT rank, step, coalesce(json_extract(labels, '$."Collective name"'), name) AS name,
  json_extract(labels, '$."Process Group Name"') AS process_group,
  coalesce(json_extract(labels, '$.Seq'),
    CASE WHEN json_extract(labels, '$.numbered') THEN sequence END) AS sequence,
  json_extract(labels, '$."Group size"') AS group_size,
  json_extract(labels, '$.Rank') AS group_rank,
  coalesce(json_extract(labels, '$."Dst Rank"'), json_extract(labels, '$."Src Rank"')) AS peer,
  json_extract(labels, '$."In msg nelems"') AS elements, json_extract(labels, '$.dtype') AS dtype,
  bytes, start_ns, duration_ns, device, file, line, source
FROM call;

CREATE VIEW process_groups AS
SELECT source.rank, substr(key, 7) AS name,
  nullif(substr(value, instr(value, char(10)) + 1), '') AS description,
  nullif(substr(value, 1, instr(value, char(10)) - 1), '') AS ranks, source.id AS source
FROM source_metadata JOIN source ON source.id = source_metadata.source
WHERE key GLOB 'group *';

CREATE VIEW memory_events AS
SELECT event.rowid AS id, devices.rank,
  (SELECT CASE WHEN event.time_ns + clock.step_shift_ns < start_ns + duration_ns THEN number END
   FROM step WHERE source = clock.step_owner AND start_ns <= event.time_ns + clock.step_shift_ns
   ORDER BY start_ns DESC LIMIT 1) AS step,
  event.time_ns + clock.offset_ns AS time_ns,
  (SELECT name FROM memory_action WHERE id = event.action) AS action,
  devices.device, event.address, event.bytes,
  (SELECT name FROM memory_category WHERE id = event.category) AS category,
  (SELECT value FROM site JOIN text ON text.id = site.name WHERE site.id = event.owner) AS operator,
  (SELECT value FROM text WHERE id = event.module) AS module,
  event.total_bytes, event.reserved_bytes, devices.source
FROM memory_event AS event
CROSS JOIN devices ON devices.id = event.device
CROSS JOIN source_clock AS clock ON clock.id = devices.source;

-- A block's life is the events at its address from one allocation up to the next.
CREATE VIEW allocations AS
WITH event AS (
  SELECT *, sum(action IN ('allocate', 'preexisting')) OVER (
    PARTITION BY source, device, coalesce(address, -id) ORDER BY time_ns, id) AS life
  FROM memory_events WHERE action <> 'reserve'),
block AS (
  SELECT *, last_value(category) OVER whole_life AS last_category,
    min(CASE WHEN action = 'free' THEN time_ns END) OVER whole_life AS end_ns
  FROM event
  WINDOW whole_life AS (
    PARTITION BY source, device, coalesce(address, -id), life ORDER BY time_ns, id
    ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING))
SELECT id, rank, step, device, address, bytes, last_category AS category,
  category AS first_category, time_ns AS start_ns, end_ns, operator, module,
  action = 'preexisting' AS preexisting, source
FROM block WHERE action IN ('allocate', 'preexisting');

CREATE VIEW all_counters AS
SELECT source.rank,
  (SELECT CASE WHEN sample.time_ns + clock.step_shift_ns < start_ns + duration_ns THEN number END
   FROM step WHERE source = clock.step_owner AND start_ns <= sample.time_ns + clock.step_shift_ns
   ORDER BY start_ns DESC LIMIT 1) AS step,
  (SELECT value FROM text WHERE id = sample.name) AS name,
  sample.time_ns + clock.offset_ns AS time_ns, sample.value, thread.source,
  (SELECT value FROM text WHERE id = sample.unit) AS unit, 'cuda:' || sample.gpu AS device, thread.pid
FROM counter_sample AS sample
JOIN thread ON thread.id = sample.thread
JOIN source ON source.id = thread.source
JOIN source_clock AS clock ON clock.id = thread.source;

CREATE VIEW counters AS SELECT * FROM all_counters WHERE unit IS NULL;

-- Which of them add up is listed in trace/model/machine_counters.h.
CREATE VIEW machine_counters AS
SELECT *, unit IN ('ns', 'J') OR name IN ('time_slices', 'storage_read') AS is_cumulative
FROM all_counters WHERE unit IS NOT NULL;

-- What an amount gained in each step, and the mean of a level, from the stretches between readings.
CREATE VIEW machine_steps AS
WITH reading AS (
  SELECT machine_counters.*, step_owner, time_ns - offset_ns + step_shift_ns AS from_ns
  FROM machine_counters JOIN source_clock ON source_clock.id = source),
stretch AS (
  SELECT *, lead(value, 1, value) OVER series - value AS gain,
    coalesce(lead(from_ns) OVER series, max(from_ns) OVER (PARTITION BY source)) AS to_ns
  FROM reading WINDOW series AS (PARTITION BY source, name, device ORDER BY from_ns)),
part AS (
  SELECT stretch.*, number,
    min(to_ns, start_ns + duration_ns) - max(from_ns, start_ns) AS overlap_ns
  FROM stretch CROSS JOIN step ON step.source = step_owner AND start_ns < to_ns
    AND start_ns >= coalesce((SELECT max(start_ns) FROM step
                              WHERE source = step_owner AND start_ns <= from_ns), from_ns))
SELECT rank, number AS step, name,
  iif(is_cumulative, sum(1.0 * gain * overlap_ns / (to_ns - from_ns)),
      sum(1.0 * value * overlap_ns) / sum(overlap_ns)) AS value,
  unit, device, pid, source, is_cumulative
FROM part WHERE overlap_ns > 0 AND name != 'gpu_throttle_reasons'
GROUP BY source, name, device, number;

-- No interface: the first line of a stack, "file(line): function", with its part up to the "(".
CREATE VIEW innermost_frame AS
SELECT id, top, instr(top, '): ') AS close,
  rtrim(substr(top, 1, instr(top, '): ') - 1), '0123456789') AS head
FROM (SELECT id, substr(value, 1, instr(value || char(10), char(10)) - 1) AS top FROM text);

CREATE VIEW stack_samples AS
SELECT source.rank,
  (SELECT CASE WHEN sample.start_ns + clock.step_shift_ns < start_ns + duration_ns THEN number END
   FROM step WHERE source = clock.step_owner AND start_ns <= sample.start_ns + clock.step_shift_ns
     AND sample.weight_ns >= sample.duration_ns
   ORDER BY start_ns DESC LIMIT 1) AS step,
  sample.start_ns + clock.offset_ns AS start_ns, sample.duration_ns, sample.weight_ns, sample.count,
  thread.pid, thread.tid, nullif(thread.name, '') AS thread, nullif(sample.state, '') AS state,
  sample.holds_gil, sample.is_collecting, sample.growth_bytes,
  (SELECT CASE WHEN head LIKE '%(' THEN substr(top, close + 3) ELSE top END
   FROM innermost_frame WHERE id = sample.stack) AS function,
  (SELECT substr(head, 1, length(head) - 1)
   FROM innermost_frame WHERE id = sample.stack AND head LIKE '%(') AS file,
  (SELECT CAST(substr(top, length(head) + 1) AS INTEGER)
   FROM innermost_frame WHERE id = sample.stack AND head LIKE '%(') AS line,
  (SELECT value FROM text WHERE id = sample.stack) AS stack,
  thread.source
FROM stack_sample AS sample
JOIN thread ON thread.id = sample.thread
JOIN source ON source.id = thread.source
JOIN source_clock AS clock ON clock.id = thread.source;

CREATE VIEW compiles AS
SELECT source.rank,
  (SELECT CASE WHEN compile.start_ns + clock.step_shift_ns < start_ns + duration_ns THEN number END
   FROM step WHERE source = clock.step_owner AND start_ns <= compile.start_ns + clock.step_shift_ns
   ORDER BY start_ns DESC LIMIT 1) AS step,
  (SELECT value FROM text WHERE id = compile.function) AS function,
  (SELECT value FROM text WHERE id = compile.location) AS location,
  compile.action, compile.variant,
  compile.start_ns + clock.offset_ns AS start_ns, compile.duration_ns,
  (SELECT value FROM text WHERE id = compile.reason) AS reason,
  CASE WHEN compile.action IN ('recompile', 'limit-hit') THEN compile.guard_kind END AS guard_kind,
  (SELECT value FROM text WHERE id = compile.guard) AS guard,
  (SELECT value FROM text WHERE id = compile.old_value) AS old_value,
  (SELECT value FROM text WHERE id = compile.new_value) AS new_value,
  thread.source
FROM compile
JOIN thread ON thread.id = compile.thread
JOIN source ON source.id = thread.source
JOIN source_clock AS clock ON clock.id = thread.source;

-- No interface: each line of a standstill as a JSON array of its fields, from the line's kind on.
-- Of the bytes that the entry escapes, only the line breaks of a stack are given back.
CREATE VIEW standstill_line AS
SELECT source.rank, entry.source, line.key AS position, line.value AS fields
FROM source_metadata AS entry
JOIN source ON source.id = entry.source
JOIN json_each('[["' || replace(replace(replace(replace(replace(entry.value,
  '\', '\\'), '"', '\"'), '%0A', '\n'), char(9), '","'), char(10), '"],["') || '"]]') AS line
WHERE entry.key = 'standstill';

CREATE VIEW standing_threads AS
SELECT rank, CAST(json_extract(fields, '$[1]') AS INTEGER) AS tid,
  nullif(json_extract(fields, '$[2]'), '') AS thread,
  nullif(json_extract(fields, '$[3]'), '') AS state, json_extract(fields, '$[4]') = '1' AS holds_gil,
  json_extract(fields, '$[5]') = '1' AS is_main, nullif(json_extract(fields, '$[6]'), '') AS stack,
  source
FROM standstill_line WHERE json_extract(fields, '$[0]') = 'thread';

CREATE VIEW last_collectives AS
SELECT rank, position, nullif(json_extract(fields, '$[1]'), '') AS name,
  json_extract(fields, '$[2]') AS process_group,
  nullif(CAST(json_extract(fields, '$[5]') AS INTEGER), -1) AS sequence,
  nullif(CAST(json_extract(fields, '$[4]') AS INTEGER), -1) AS peer,
  nullif(json_extract(fields, '$[6]'), '') AS inputs,
  nullif(json_extract(fields, '$[8]'), '') AS progress,
  nullif(json_extract(fields, '$[9]'), '') AS stack, source
FROM standstill_line WHERE json_extract(fields, '$[0]') = 'call';
