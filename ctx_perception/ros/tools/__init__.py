"""ROS clients for the demo and doctor commands."""
