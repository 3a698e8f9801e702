/* cli/helper.h: the plugin's way in. It is no command for people, and may change with any release. */
#pragma once

/* "ROLE NAME=VALUE...", where ROLE is step, finish or epilog. Starts as root, and does not stay so. */
int helper_main(int argc, char **argv);
