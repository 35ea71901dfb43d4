// How the core calls Boost.Math: in plain double, and never throwing. For .cpp files only.
#ifndef THETAHAT_BASE_BOOST_POLICY_H_
#define THETAHAT_BASE_BOOST_POLICY_H_

#include <boost/math/policies/policy.hpp>

namespace thetahat {

namespace policies = boost::math::policies;

using QuietPolicy = policies::policy<
    policies::promote_double<false>, policies::domain_error<policies::ignore_error>,
    policies::pole_error<policies::ignore_error>, policies::overflow_error<policies::ignore_error>,
    policies::rounding_error<policies::ignore_error>,
    policies::evaluation_error<policies::ignore_error>>;

}  // namespace thetahat

#endif  // THETAHAT_BASE_BOOST_POLICY_H_
