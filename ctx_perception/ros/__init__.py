"""ROS 2 nodes and message conversions. No other package imports rclpy."""
