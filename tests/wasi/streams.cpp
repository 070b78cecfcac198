// C++'s streams, clocks and random device. Debian's libc++ for WASI has no <fstream>, so files go through <cstdio>.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <map>
#include <memory>
#include <random>
#include <sstream>
#include <string>

static std::shared_ptr<std::FILE> table(const char *mode) {
    std::FILE *file = std::fopen("table", mode);
    if (!file) std::abort();
    return {file, std::fclose};
}

int main() {
    auto start = std::chrono::steady_clock::now();
    std::map<std::string, int> counts;
    for (std::string word; std::cin >> word;) counts[word]++;

    std::ostringstream rows;
    for (int round = 0; round < 200; round++)
        for (auto &[word, count] : counts) rows << word << ' ' << count * round << '\n';
    std::fputs(rows.str().c_str(), table("w").get());
    std::fputs(std::getenv("GREETING"), table("a").get());
    {
        auto file = table("r+");
        std::fseek(file.get(), 5000, SEEK_SET);
        std::fputs("patched", file.get());
        std::fseek(file.get(), -12, SEEK_END);
        std::string end(20, '\0');
        end.resize(std::fread(end.data(), 1, end.size(), file.get()));
        std::cout << std::ftell(file.get()) << " bytes, ending in " << end << '\n';
    }
    std::cout << "rename: " << std::rename("table", "result") << '\n';
    std::cout << "remove: " << std::remove("table") << '\n';

    std::random_device device;
    bool varies = false;
    for (unsigned first = device(), tries = 0; tries < 8; tries++) varies |= device() != first;
    std::cout << "random: " << varies << "\nlater: " << (std::chrono::steady_clock::now() > start) << '\n';
    std::cerr << "done\n";
}
