# The message generator replaces this file on install, so it holds no API. In a checkout it lets the
# live sources and the installed messages form one package.
__path__ = __import__("pkgutil").extend_path(__path__, __name__)
