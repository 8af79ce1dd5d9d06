tilert_test(standard SOURCES assembly_test.cpp USES support)
add_dependencies(standard_test tilert_program)
