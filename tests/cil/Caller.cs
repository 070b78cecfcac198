// Calls the assembly that `c_sharp_reaches_all_that_is_public` builds.
using System;
using Rule;

class Host : ExecutionEnvironment {
    public override int env_split(double x, out string rest) {
        if (x < 0) throw new ArgumentException("negative");
        rest = null;
        return (int)x;
    }
}

static class Caller {
    static void Main() {
        var host = new Host { Fuel_1 = 3 };
        long count = 9;
        Console.WriteLine($"{Program.main(host, 3, "𝄞ö", ref count)} {count} {host.calls}");
        try {
            Program.main(host, limit: 0, unit_name: null, count: ref count);
        } catch (TrapException trap) {
            Console.WriteLine($"{trap.Kind} {trap.Line}:{trap.Column} {count} {host.calls}");
        }

        Console.WriteLine($"{Program.split(host, 7.5, out string rest, out double global)} [{rest.Trim()}] {global}");
        try {
            Program.split(host, -1, out rest, out global);
        } catch (TrapException trap) when (trap.InnerException is ArgumentException) {
            Console.WriteLine($"{trap.Kind} {trap.Line} {trap.Message}");
        }

        var thread = new System.Threading.Thread(() => {
            try {
                Program.deep(host);
            } catch (TrapException trap) when (trap.Kind == TrapKind.StackExhausted) {
                Console.WriteLine(trap.Kind);
            }
        });
        thread.Start();
        thread.Join();
        Console.WriteLine(new Host().calls);
    }
}
