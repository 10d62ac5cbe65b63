// As many GoogleTest cases as the first argument says. Each has one thread, and sorts a few hundred
// numbers, which is about the least that a real test does.
#include <algorithm>
#include <gtest/gtest.h>
#include <random>
#include <string>
#include <vector>

namespace
{

class Sorting : public testing::Test
{
    void TestBody() override
    {
        std::vector<unsigned> numbers(500);
        std::generate(numbers.begin(), numbers.end(), std::minstd_rand());
        std::sort(numbers.begin(), numbers.end());
        EXPECT_LT(numbers.front(), numbers.back());
    }
};

} // namespace

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    for (int i = 0, count = std::stoi(argv[1]); i < count; i++)
        testing::RegisterTest(("Group" + std::to_string(i / 20)).c_str(),
                              ("Case" + std::to_string(i)).c_str(), nullptr, nullptr, __FILE__,
                              __LINE__, []() -> Sorting * { return new Sorting; });
    return RUN_ALL_TESTS();
}
