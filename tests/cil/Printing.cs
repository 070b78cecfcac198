// Gives many values to an assembly's private printer, which otherwise prints one for each process.
using System;
using System.IO;
using System.Reflection;

static class Printing {
    static void Main() {
        var printer = typeof(Rule.Program).Assembly.GetType("Rule.Printer");
        var output = new StreamWriter(Console.OpenStandardOutput());
        Action<string, object[]> print = (name, arguments) =>
            output.WriteLine(printer.GetMethod(name, BindingFlags.Static | BindingFlags.NonPublic).Invoke(null, arguments));
        foreach (var line in File.ReadAllLines("floats")) {
            var bits = long.Parse(line.Substring(4), System.Globalization.CultureInfo.InvariantCulture);
            print("Float", line.StartsWith("f64")
                ? new object[] { BitConverter.Int64BitsToDouble(bits), bits & long.MaxValue, 52, 1075 }
                : new object[] { (double)BitConverter.Int32BitsToSingle((int)bits), bits & int.MaxValue, 23, 150 });
        }
        print("Printable", new object[] { File.ReadAllText("text") });
        output.Flush();
    }
}
