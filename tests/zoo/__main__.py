import sys

from tests.zoo import build

if __name__ == "__main__":
    build(sys.argv[1], sys.argv[2:])
