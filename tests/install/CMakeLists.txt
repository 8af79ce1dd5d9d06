add_test(NAME install.works_where_it_is_moved
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})

foreach(language go python rust)
  add_test(NAME install.binding_for_${language}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bindings_test.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${language})
endforeach()
set_tests_properties(install.binding_for_python PROPERTIES ENVIRONMENT TILERT_PYTHON=${TILERT_PYTHON})

add_test(NAME install.packages
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packages_test.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
add_test(NAME install.fetch_content COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fetch_content_test.sh ${PROJECT_SOURCE_DIR})
