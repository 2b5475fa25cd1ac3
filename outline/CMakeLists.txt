stepscope_library(outline
  SOURCES
    advice.cpp
    caveats.cpp
    ending.cpp
    hang.cpp
    outline.cpp
    palette.cpp
    printable.cpp
    running.cpp
    tables.cpp
    tables/cells.cpp
    tables/communication.cpp
    tables/critical_path.cpp
    tables/explained_step.cpp
    tables/gpu.cpp
    tables/host.cpp
    tables/memory.cpp
    tables/owners.cpp
    tables/ranks.cpp
    tables/totals.cpp
    verdict.cpp
  PUBLIC stepscope::analyzer
  PRIVATE fmt::fmt simdutf::simdutf)
