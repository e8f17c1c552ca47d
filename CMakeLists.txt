cmake_minimum_required(VERSION 3.21)
project(ctx_perception)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
set(message_packages geometry_msgs sensor_msgs std_msgs)
foreach(package ${message_packages})
  find_package(${package} REQUIRED)
endforeach()

option(PYTHON_ONLY "Skip the C++ type supports, which take half of the build. A wheel has no headers for them" OFF)
if(PYTHON_ONLY)
  list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "_cpp:")
endif()

file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_packages})
include(cmake/ros_wheels.cmake)

# Not ament_python_install_package(): the message generator has called it for this name, and owns __init__.py.
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION ${PYTHON_INSTALL_DIR}/${PROJECT_NAME}
        PATTERN __pycache__ EXCLUDE REGEX "/${PROJECT_NAME}/__init__\\.py$" EXCLUDE)

function(add_program name module call destination)
  configure_file(cmake/program.in ${CMAKE_CURRENT_BINARY_DIR}/programs/${name} @ONLY)
  install(PROGRAMS ${CMAKE_CURRENT_BINARY_DIR}/programs/${name} DESTINATION ${destination})
endfunction()
add_program(scene_node ros.main run_scene_node lib/${PROJECT_NAME})
add_program(grounding_node ros.main run_grounding_node lib/${PROJECT_NAME})
add_program(speech_node ros.main run_speech_node lib/${PROJECT_NAME})
add_program(ctx-perception cli.main main bin)

install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

# A check of the install, not the whole suite. The last starts the installed nodes, and so needs the models.
if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  foreach(test unit/language/test_parser unit/grounding/test_moments unit/grounding/test_gaussian_concept
               ros/test_messages ros/test_lifecycle_and_diagnostics)
    cmake_path(GET test FILENAME name)
    ament_add_pytest_test(${name} test/${test}.py TIMEOUT 1800)
  endforeach()
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
