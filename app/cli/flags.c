/* SPDX-License-Identifier: BSD-3-Clause */
#include "cli/flags.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <dpvtext/names.h>

#include "cli/failure.h"
#include "cli/parse.h"

enum { MAX_LONG_FLAGS = 63 };

static const char *const progress_names[] = { "auto", "caller", "dedicated", NULL };

static const char usual_ending[] =
	"\nOutput:\n"
	"      --json              JSON, one object a line\n"
	"  -h, --help\n"
	"  -V, --version\n"
	"\nExit status: 0 for success, 1 for a failure, 2 for bad usage.";

const char *progress_name(enum dpv_progress_mode mode)
{
	return progress_names[mode - DPV_PROGRESS_AUTO];
}

static int parse_progress(const char *flag, const char *text, enum dpv_progress_mode *mode)
{
	uint32_t index;

	if (parse_name(flag, text, progress_names, &index))
		return -1;
	*mode = DPV_PROGRESS_AUTO + index;
	return 0;
}

static const char **text_setting(struct dpv_device_config *config, int flag)
{
	switch (flag) {
	case FLAG_PORT:
		return &config->port;
	case FLAG_IP:
		return &config->ip;
	case FLAG_GATEWAY:
		return &config->gateway;
	case FLAG_PKEYS:
		return &config->pkeys;
	case FLAG_CPUS:
		return &config->cpus;
	case FLAG_FAULTS:
		return &config->faults;
	case FLAG_CAPTURE:
		return &config->capture;
	case FLAG_EAL:
		return &config->eal;
	case FLAG_LOG:
		return &config->log;
	default:
		return NULL;
	}
}

/* The word that getopt_long() will look at next, or is halfway through. */
static const char *next_word(int argc, char **argv)
{
	for (int i = optind ? optind : 1; i < argc; i++)
		if (argv[i][0] == '-' && argv[i][1])
			return argv[i];
	return "";
}

static struct word flag_name(const char *word)
{
	word += strspn(word, "-");
	return (struct word){ word, strcspn(word, "=") };
}

static bool is_spelled_out(const char *name, const struct option *long_flags)
{
	size_t length = strcspn(name, "=");

	for (const struct option *flag = long_flags; flag->name; flag++)
		if (strlen(flag->name) == length && !strncmp(flag->name, name, length))
			return true;
	return false;
}

static struct phrase flag_hint(const char *word, const struct option *long_flags)
{
	const char *names[MAX_LONG_FLAGS + 1] = { NULL };

	for (int i = 0; i < MAX_LONG_FLAGS && long_flags[i].name; i++)
		names[i] = long_flags[i].name;
	return name_hint(flag_name(word), "--", names);
}

/* getopt_long() takes the next word for a flag's value, whatever it is. */
static bool took_a_flag(char **argv, const struct option *long_flags)
{
	return optarg && optarg == argv[optind - 1] && !strncmp(optarg, "--", 2) &&
	       is_spelled_out(optarg + 2, long_flags);
}

/* getopt_long(), but a mistake is explained with fail_usage(), and gives '?'. */
static int next_flag(int argc, char **argv, const char *short_flags,
		     const struct option *long_flags)
{
	const char *word = next_word(argc, argv);
	int flag = getopt_long(argc, argv, short_flags, long_flags, NULL);
	bool is_long = strspn(word, "-") >= 2;

	if (flag == -1)
		return flag;
	if (is_long ? !is_spelled_out(word + 2, long_flags)
		    : *word && is_spelled_out(word + 1, long_flags))
		failure_set(EXIT_USAGE, "unknown flag '%.80s'%s", word,
			    flag_hint(word, long_flags).text);
	else if (flag == ':' || (flag != '?' && took_a_flag(argv, long_flags)))
		failure_set(EXIT_USAGE, "%s needs a value", word);
	else if (flag == '?' && is_long)
		failure_set(EXIT_USAGE, "--%.*s takes no value", WORD_ARGS(flag_name(word)));
	else if (flag == '?' && optopt > ' ' && optopt <= '~')
		failure_set(EXIT_USAGE, "unknown flag '-%c'%s", optopt,
			    flag_hint(word, long_flags).text);
	else if (flag == '?')
		failure_set(EXIT_USAGE, "unknown flag '%.80s'", word);
	else
		return flag;
	return '?';
}

static int take_flag(const struct syntax *syntax, struct common_flags *flags, void *context,
		     int flag)
{
	const char **setting = text_setting(&flags->device, flag);

	if (setting)
		*setting = unless_blank(optarg);
	else if (flag == FLAG_PROGRESS)
		return parse_progress("--progress", optarg, &flags->device.progress);
	else if (flag == FLAG_WORKERS)
		return parse_positive("--workers", optarg, MAX_WORKERS, &flags->device.workers);
	else if (flag == FLAG_JSON)
		flags->json = true;
	else if (flag == 'h')
		flags->help = true;
	else if (flag == 'V')
		flags->version = true;
	else
		return syntax->take_flag(context, flag);
	return 0;
}

int read_flags(const struct syntax *syntax, struct common_flags *common, void *context, int argc,
	       char **argv)
{
	const char *short_flags = syntax->short_flags ? syntax->short_flags : COMMON_SHORT_FLAGS;
	int flag;

	while ((flag = next_flag(argc, argv, short_flags, syntax->long_flags)) != -1)
		if (flag == '?' || take_flag(syntax, common, context, flag))
			return -1;
	return 0;
}

static void print_device_help(void)
{
	puts("\nDevice (each flag overrides a variable: DPV_PORT, DPV_IP and so on):\n"
	     "      --port PORT         a PCI address, a vdev, a kernel interface, or host\n"
	     "      --ip LIST           such as 192.0.2.1/24 or 2001:db8::1/64; @100 adds a VLAN\n"
	     "      --gateway LIST      the routers to other subnets\n"
	     "      --pkeys LIST        the P_Key table, such as 0xffff,0x8001\n"
	     "      --progress MODE     auto (default), caller or dedicated\n"
	     "      --workers N         how many (default: 1, or a dedicated one for each of "
	     "--cpus)\n"
	     "      --cpus LIST         the workers' CPUs, such as 2,3\n"
	     "      --faults LIST       harm frames sent: "
	     "drop=0.01,dup=0,reorder=0,corrupt=0,seed=1\n"
	     "      --capture FILE      write every frame to a pcapng file\n"
	     "      --eal ARGUMENTS     further EAL arguments\n"
	     "      --log LEVEL         off, error, warning (default), info or debug");
}

void print_common_help(void)
{
	print_device_help();
	puts(usual_ending);
}

int run_subcommand(const struct subcommand *command, struct common_flags *common, void *context,
		   int argc, char **argv)
{
	if (read_flags(&command->syntax, common, context, argc, argv))
		return -1;
	if (common->help) {
		puts(command->help);
		if (!command->opens_no_device)
			print_device_help();
		if (!command->opens_no_device && !command->has_no_output)
			puts(usual_ending);
	} else if (common->version) {
		print_version();
	} else {
		return command->run(context, argc - optind, argv + optind);
	}
	return 0;
}

static void inherit(const char **setting, const char *variable)
{
	if (!*setting)
		*setting = unless_blank(getenv(variable));
}

int device_config_from_environment(struct dpv_device_config *config)
{
	const char *progress = NULL, *workers = NULL;

	inherit(&config->port, "DPV_PORT");
	inherit(&config->ip, "DPV_IP");
	inherit(&config->gateway, "DPV_GATEWAY");
	inherit(&config->cpus, "DPV_CPUS");
	inherit(&config->faults, "DPV_FAULTS");
	inherit(&progress, "DPV_PROGRESS");
	inherit(&workers, "DPV_WORKERS");
	if (workers && !config->workers &&
	    parse_positive("DPV_WORKERS", workers, MAX_WORKERS, &config->workers))
		return -1;
	if (config->progress)
		return 0;
	return parse_progress("DPV_PROGRESS", progress ? progress : "auto", &config->progress);
}

struct dpv_device *open_threaded_device(const struct dpv_device_config *config)
{
	struct dpv_device *device = dpv_open_device(config);

	if (!device)
		failure_set(errno == EINVAL || errno == EOPNOTSUPP ? EXIT_USAGE : EXIT_FAILURE,
			    "cannot open the device: %s", dpv_last_error());
	return device;
}

struct dpv_device *open_device(const struct dpv_device_config *config)
{
	struct dpv_device_config own = *config;

	own.flags |= DPV_DEVICE_SINGLE_THREADED | DPV_DEVICE_LATE_ACK;
	return open_threaded_device(&own);
}

void print_version(void)
{
	printf("dpv %s\n", dpv_version());
}
