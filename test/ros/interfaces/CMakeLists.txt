# Definitions of standard messages that the ROS wheels lack. build_interfaces.py builds each subdirectory as PACKAGE.
cmake_minimum_required(VERSION 3.21)
project(${PACKAGE})

foreach(package ament_cmake rosidl_default_generators geometry_msgs std_msgs)
  find_package(${package} REQUIRED)
endforeach()
file(GLOB interfaces RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} msg/*.msg)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES geometry_msgs std_msgs)
include(${WHEEL_FIXES})
ament_package()
