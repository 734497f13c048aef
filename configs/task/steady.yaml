name: steady
