# Checks that includes point down only: a file may include those of its own folder and of lower
# layers. The mount sees only the engine's public header, and tests see everything.
BEGIN {
    layer["config"] = 1
    layer["mem"] = 2
    layer["gpu"] = layer["spill"] = 3
    layer["engine"] = 4
    layer["fusefs"] = 5
    layer["tests"] = 6
}

function top(path) {
    return substr(path, 1, index(path, "/") - 1)
}

function complain(why) {
    printf "%s:%d: %s: %s\n", FILENAME, FNR, header, why
    failed = 1
}

/^#include "/ {
    split($0, quoted, "\"")
    header = quoted[2]
    from = top(FILENAME)
    to = top(header)
    if (!(to in layer) || header ~ /\.\./)
        complain("an include is written from the root")
    else if (to != from && layer[to] >= layer[from])
        complain(from " may not include " to)
    else if (from == "fusefs" && header !~ /^(fusefs\/|config\/|engine\/(engine|format)\.h$)/)
        complain("fusefs knows engine.h and config, and nothing deeper")
}

END {
    exit failed
}
