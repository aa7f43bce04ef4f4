extern "C" int run_checks();

int main() { return run_checks(); }
