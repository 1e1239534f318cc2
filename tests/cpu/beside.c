__attribute__((visibility("default"))) int number_beside(void) { return 9; }
