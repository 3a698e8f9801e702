/* A program for many compilers and C libraries. It prints a line, and then becomes the program that it is given. */
int puts(const char *text);
int fflush(void *stream);
int execv(const char *path, char **words);
void exit(int status);

#ifdef OWN_SANITIZER_OPTIONS
const char *__asan_default_options(void)
{
	return "exitcode=9";
}
#endif

int main(int argc, char **argv)
{
	puts("hello");
	fflush(0);
	return argc > 1 ? execv(argv[1], argv + 1) : 3;
}

#ifdef OWN_START
/* Saves the tests the 32-bit development files. */
__attribute__((force_align_arg_pointer)) void _start(void)
{
	exit(main(0, 0));
}
#endif
