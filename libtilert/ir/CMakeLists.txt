tilert_part(ir SOURCES arithmetic.cpp buffer.cpp expr.cpp hardware_ops.cpp linear.cpp range.cpp rewriter.cpp shared_tiles.cpp tabulator.cpp walk.cpp program.cpp stmt.cpp
  parser.cpp printer.cpp verifier.cpp text/expr_parser.cpp text/expr_printer.cpp text/syntax.cpp text/tokens.cpp
  tally.cpp unrolling.cpp
  USES support layout)
