# The store's documented format, read by a program that shares no code with ours.

bats_require_minimum_version 1.5.0

@test "a reader written from the manual reads the fixture as we do" {
	cd "$BATS_TEST_DIRNAME/.."
	run -0 tools/read-store fixtures/store-v1
	diff fixtures/store-v1.txt - <<<"$output"
}
