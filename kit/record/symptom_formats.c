#include "symptom_formats.h"

/* A row names only what its format has. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#define PLACE "(?<file>[^\\s:()\\[\\]]+):(?<line>\\d+)"
/* A message that may go on over a few more lines. */
#define PARAGRAPH "(?<message>.*(?:\\n(?!\\[|Stack trace).+){0,4})"

struct test_format test_formats[] = {
    /* GoogleTest */
    {{"[  FAILED  ]", "^\\[  FAILED  \\] (?<test>[^\\s,]+\\.[^\\s,]+)"},
     .details_first = true,
     .boundary = "[ RUN      ]"},
    /* Catch2 */
    {{"FAILED:",
      "^-{79}\\n(?<test>.+)\\n(?:  .*\\n){0,8}-{79}\\n(?=(?:(?!-{79}).*\\n){1,50}?.*FAILED:)"}},
    /* doctest */
    {{"TEST CASE:", "^TEST CASE: +(?<test>.+)\\n(?=(?:(?!={79}).*\\n){1,50}?.*ERROR: )"}},
    /* Criterion */
    {{"[FAIL]", "^\\[FAIL\\] (?<test>\\S+::[^\\s:]+)"}, .details_first = true},
    /* Boost.Test */
    {{"error: in \"", "^(?=.*error: in \"(?<test>[^\"\\n]+)\")"}},
    /* Check and Unity */
    {{":F", "^(?=[^\\s:]+:\\d+:(?:F:[^:\\n]+:(?<test>\\w+):\\d+:|(?<test>\\w+):FAIL))"}},
    /* cmocka */
    {{"[  FAILED  ]", "^\\[  FAILED  \\] (?<test>\\w+)$"},
     .details_first = true,
     .boundary = "[ RUN      ]"},
    /* Rust's harness, with its output captured and not */
    {{"\nfailures:", "^---- (?<test>.+) stdout ----$"}, .boundary = "\nfailures:"},
    {{"FAILED", "^test (?<test>\\S+) \\.\\.\\. (?=(?:(?!test |ok$).*\\n){0,50}?FAILED$)"}},
    /* go test -v, and go test; a test that only contains a failed subtest is left out */
    {{"=== RUN ", "^ *--- FAIL: (?<test>\\S+) (?!.*\\n +--- )"},
     .details_first = true,
     .boundary = "=== RUN "},
    {{"--- FAIL: ", "^ *--- FAIL: (?<test>\\S+) (?!.*\\n +--- FAIL)"}},
    /* pytest, with and without tracebacks */
    {{"_ ", "^_+ (?:ERROR at \\w+ of )?(?<test>[^\\s_].*|_\\w.*) _+$"},
     .named_in_summary = true,
     .boundary = "\n----"},
    {{"::", "^(?:FAILED|ERROR) (?<test>\\S+\\.py::[^\\s\\[]+(?:\\[.*?\\](?= - |$))?)"}},
    /* unittest, from Python 3.11 and before it */
    {{"======", "^(?:FAIL|ERROR): (?:(?<name>\\w+) \\((?<test>[\\w.]+\\.\\k<name>)\\)|"
                "(?<test>\\w+) \\((?<suite>[\\w.]+)\\))"},
     .joiner = "."},
    /* minitest and test-unit */
    {{"#", "^(?: +\\d+\\) )?(?:Failure|Error):\\n(?<test>.+?#.+?)(?= \\[.*\\]:$|:$)"}},
    {{"======", "^(?:Failure|Error): (?<test>.+?\\([\\w:]+\\))"}},
    /* RSpec */
    {{"Failures:\n\n", "^ +\\d+\\) (?<test>.+)$"}, .boundary = "\nFinished in"},
    /* JUnit: Maven, Gradle, the console launcher, and version 4's own runner */
    {{"<<< ",
      "^(?:\\[ERROR\\] )?(?!Tests run)(?:(?<test>\\w+)\\((?<suite>[\\w.$]+)\\)|(?<test>\\S+))"
      " .*<<< (?:FAILURE|ERROR)!$"},
     .joiner = "."},
    {{" FAILED", "^(?<suite>[\\w.$]+) > (?<test>.+?)(?:\\(\\))? FAILED$"}, .joiner = "."},
    {{"MethodSource", "className = '(?<suite>[^']+)', methodName = '(?<test>[^']+)'"},
     .joiner = "."},
    {{"FAILURES!!!", "^\\d+\\) (?<test>.+)\\((?<suite>[\\w.$]+)\\)$"}, .joiner = "."},
    /* Jest, Mocha, and Node's own runner */
    {{"● ", "^ +● (?!Console$)(?<test>.+)$"}},
    {{" failing\n", "^  \\d+\\) (?:(?<suite>.+)\\n(?: {7,}.+\\n)*? {7,})?(?<test>.+):$"},
     .joiner = " "},
    {{"failing tests:", "^test at .*\\n✖ (?<test>.+?)(?: \\([\\d.]+ms\\))?$"}},
    /* TAP, without the tests that may fail or only contain a failed one */
    {{"not ok", "^ *not ok \\d* ?(?:- )?(?!.*# TODO)(?<test>.+?)(?: #.*)?$"
                "(?!(?:\\n {2}.*){1,8}subtestsFailed)"},
     .boundary = " ...\n"},
    /* CTest and Meson */
    {{"tests FAILED:", "^\\s+\\d+ - (?<test>.+?) \\((?!Disabled|Skipped)[\\w ]+\\)"}},
    {{"Summary of Failures", "^ *\\d+/\\d+ (?<test>.+?) +(?:FAIL|TIMEOUT|ERROR) +[\\d.]+s"}},
    {{0}},
};

static struct pattern python_frame = {"File \"", "^ *File \"(?<file>.+)\", line (?<line>\\d+)"};
static struct pattern pytest_frame = {".py:", "^" PLACE ":(?: |$)"};
static struct pattern ruby_frame = {":in ",
                                    "^\\s*(?:from |# )?(?<file>[^\\s:]+):(?<line>\\d+):in "};
static struct pattern java_frame = {
    "(", "^\\s+(?:at )?(?!org\\.junit|org\\.opentest4j|org\\.assertj|org\\.hamcrest|"
         "junit\\.|java\\.|jdk\\.|sun\\.)\\S+\\((?<file>\\w+\\.\\w+):(?<line>\\d+)\\)"};
static struct pattern node_frame = {
    ":", "^ +(?:at |(?=/|file:|\\S+ \\())(?:.* "
         "\\()?(?:file://)?(?<file>[^\\s()]+):(?<line>\\d+):\\d+\\)?(?: \\{)?$"};
static struct pattern go_frame = {".go:", "^\\t(?<file>\\S+\\.go):(?<line>\\d+)"};

struct complaint_format complaint_formats[] = {
    /* C and C++: glibc, musl, GLib, Abseil and glog, and libuv */
    {{"' failed.", PLACE ": .*Assertion [`'](?<message>.*)' failed\\.$"}, "assertion"},
    {{"Assertion failed: ",
      "^Assertion failed: (?<message>.*) \\((?<file>[^\\s:]+): .*: (?<line>\\d+)\\)$"},
     "assertion"},
    {{"ERROR:", "ERROR:" PLACE ":\\w+: (?<message>(?:assertion failed|code should not).*)"},
     "assertion"},
    {{"Check failed: ", PLACE "\\] Check failed: (?<message>.*)"}, "assertion"},
    {{"Assertion failed in ",
      "^Assertion failed in (?<file>\\S+) on line (?<line>\\d+): (?<message>.*)"},
     "assertion"},
    /* libstdc++ and libc++ */
    {{"terminate called", "terminate called after throwing an instance of '(?<what>.+)'"
                          "(?:\\n +what\\(\\): +(?<message>.*))?"}},
    {{"uncaught exception of", "uncaught exception of type (?<what>\\S+?)(?:: (?<message>.*))?$"}},
    /* GoogleTest, Catch2, doctest, Criterion, Boost.Test, Check, Unity and cmocka */
    {{": Failure\n", "^(?:" PLACE "|unknown file): Failure\\n" PARAGRAPH},
     "assertion",
     .spreads = true},
    {{"FAILED:", "^" PLACE ": FAILED:\\n" PARAGRAPH}, "assertion", .spreads = true},
    {{"ERROR: ", "^" PLACE ": (?:FATAL )?ERROR: (?<message>.*)"}, "assertion", .needs_test = true},
    {{"[----]", "^\\[----\\] " PLACE ": (?<message>.*)"}, "assertion", .spreads = true},
    {{"error: in \"",
      "^(?<file>[^\\s(]+)\\((?<line>\\d+)\\): .*?error: in \".*?\": (?<message>.*)"},
     "assertion",
     .needs_test = true},
    {{":F", "^" PLACE ":(?:F:[^:\\n]+:\\w+:\\d+|\\w+:FAIL):? ?(?<message>.*)"},
     "assertion",
     .needs_test = true},
    {{"LINE   ]", "(?:--- (?<message>.*)\\n)?\\[   LINE   \\] --- " PLACE}, "assertion"},
    /* Rust, from 1.73 and before it */
    {{"panicked at ",
      "panicked at " PLACE ":\\d+:\\n(?<message>.*(?:\\n +(?:left|right): .*){0,2})"},
     "panic",
     .spreads = true},
    {{"panicked at '", "panicked at '(?<message>.*(?:\\n.*){0,4}?)', " PLACE},
     "panic",
     .spreads = true},
    /* Go */
    {{"goroutine ", "^(?<what>panic|fatal error): (?<message>.*?)(?: \\[recovered.*)?$"},
     .frame = &go_frame,
     .spreads = true},
    {{".go:", "^ +(?<file>\\S+\\.go):(?<line>\\d+): (?<message>.*)"},
     "assertion",
     .needs_test = true},
    /* pytest and Python */
    {{"\nE  ", "^E {2,}(?:(?<what>[\\w.]*(?:Error|Exception|Failed|Timeout|Empty|Full))\\b:? ?)?"
               "(?<message>.*)"},
     "assertion",
     &pytest_frame,
     .frames_outermost_first = true,
     .needs_test = true},
    {{"Traceback (most",
      "^  +\\S.*\\n(?<what>(?!Traceback|During)[A-Za-z_][\\w.]*)(?:: (?<message>.*))?$"},
     .frame = &python_frame,
     .frames_first = true},
    /* minitest, RSpec and Ruby */
    {{"]:\n", "\\A \\[" PLACE "\\]:\\n" PARAGRAPH}, "assertion", .needs_test = true},
    {{":in ", "\\A:\\s(?<what>[A-Z][\\w:]*): (?<message>.*)"},
     .frame = &ruby_frame,
     .needs_test = true},
    {{"Failure/Error:",
      "Failure/Error:.*\\n(?:.+\\n)*?\\s*^ +(?<what>[A-Z][\\w:]*):\\n(?<message>.*)"},
     .frame = &ruby_frame,
     .needs_test = true},
    {{"Failure/Error:", "Failure/Error:\\s*(?<message>.*)"},
     "assertion",
     &ruby_frame,
     .needs_test = true},
    {{":in ", "^(?=[^\\s:]+:\\d+:in [`'].*?': (?<message>.*) \\((?<what>[A-Z][\\w:]*|fatal)\\)$)"},
     .frame = &ruby_frame},
    /* Java */
    {{".java:", "^ +(?<what>[\\w.$]+) at " PLACE "$"}, .needs_test = true},
    {{"(",
      "^(?:Exception in thread \".*?\" |Caused by: | +=> "
      ")?(?<what>(?:[a-z]\\w*\\.)+[A-Z][\\w$]*|[A-Z][\\w$]*(?:Exception|Error))"
      "(?:: (?<message>.*))?(?=(?:\\n.*){0,4}?\\n\\s+(?:at )?\\S+\\(\\w+\\.(?:java|kt|scala):)"},
     .frame = &java_frame},
    /* Node */
    {{"    at ", "^ *(?<what>\\w*Error)(?: \\[\\w+\\])?: (?<message>.*)(?=(?:\\n.*){0,20}?\\n +at "
                 ".*:\\d+:\\d+)"},
     .frame = &node_frame},
    {{"  error: ", "^ +error: (?:[|>]-?\\n +)?'?(?<message>.*?)'?$"},
     "assertion",
     &node_frame,
     .needs_test = true},
    {{"expect(", "^ +(?<message>expect\\(.*)"}, "assertion", &node_frame, .needs_test = true},
    {{0}},
};

struct pattern library_file = {
    "",
    "^(?:node:|internal/|<)|/(?:node_modules|(?:site|dist)-packages|gems|rubygems-integration)/|"
    "/lib/(?:python|ruby)|/src/(?:runtime|testing|sync)/"};

struct pattern wrapper_line = {
    "", "^(?:g?make(?:\\[\\d+\\])?: |ninja: |npm (?:ERR|error)|Errors while running CTest|"
        "error: (?:test failed|process didn't exit)|exit status \\d|rake aborted)"};

struct pattern worrying_line = {
    "", "(?i)(?<!\\b0 |no "
        ")(?:fail|error|fatal|assert|expect|wrong|mismatch|corrupt|\\blost\\b|\\bbug\\b)"};

struct pattern changing_words = {
    "", "\"[^\"]*\"|(?<!\\w)[`'][^`']*[`']|\\[[^\\]]*\\]|\\{[^}]*\\}|<[^>]*>|\\S*[\\d/]\\S*|"
        "\\b[a-f]{8,}\\b|\\(nil\\)|s\\b|[^\\w\\x80-\\xff]"};

/* A source line, without the file's name, which may be a temporary one; or a test's number or name.
 */
struct pattern check_label = {
    "", "(?i)\\.(?:[ch](?:pp|xx)?|cc|rs|go|py|rb|js|java|lua|p[lm]|sh)(?::|:? line )\\d+|"
        "(?<![\\w/.-])test(?: #?\\d+| \"[^\"]*\"| '[^']*'|\\w*\\d\\w*)(?=:? fail)"};

#define QUOTED "(?:\"[^\"]*\"|(?<!\\w)[`'][^`']*[`'])"
#define BEFORE_A_VALUE                                                                      \
    "\\b(?i:got|expected|wanted|want|actual|but|was|is|be|not|saw|found|received|returned|" \
    "instead of|key|value|item|order|result|output|state|thread|worker)\\b:? *"

/* What has no group is data, which is matched only to pass over it. */
struct pattern subject = {"", "\\[[^\\]]*\\]|\\{[^}]*\\}|<[^>]*>|" BEFORE_A_VALUE "(?:" QUOTED
                              "|\\S*/\\S*)|"
                              "= *" QUOTED "|" QUOTED "(?= *[!=]=)|"
                              "(?<!\\w)[\"'`](?<word>[A-Za-z][a-z_ -]{2,})[\"'`](?!\\w)|"
                              "(?<![\\w.-])(?<path>[\\w.-]*+/[\\w./-]*+)"};

struct pattern temporary_path = {"", "(?i)tmp|temp(?!late)|^/(?:dev/shm|proc|run)/"};

struct pattern lasting_name = {"", "^(?![a-f]{8,}$)[a-z][a-z_.-]{2,}$"};

struct pattern colour = {"\033[", "\033\\[[\\d;]*[mK]"};
