// The middle of a sandwich covariance whose rows are independent only between clusters.
#ifndef THETAHAT_DIAGNOSE_CLUSTERS_H_
#define THETAHAT_DIAGNOSE_CLUSTERS_H_

#include "diagnose/jacobian.h"

namespace thetahat {

struct Clusters {
  const int* codes;  // Each row's, from 1.
  int count;
};

// The sum over clusters of s s', where s sums scores[i] * j_i over the cluster's rows.
Matrix cluster_meat(const JacobianRows& jacobian, const double* scores, const Clusters& clusters,
                    ThreadPool& thread_pool);

// The same with each cluster's residuals multiplied by (I - H)^-power, where H is its block of the
// hat matrix (Bell and McCaffrey 2002). `q` is a stored Jacobian with orthonormal columns, and it
// and the residuals are already weighted. No matrix is larger than `width` square.
Matrix adjusted_cluster_meat(const double* q, Index rows, int width, const double* residuals,
                             const Clusters& clusters, double power, ThreadPool& thread_pool);

// The degrees of freedom of the Bell-McCaffrey covariance for each run of `block_size` columns of
// `contrasts`, which are in the coordinates of `q` and orthonormal within a run. They are those of
// the Wishart matrix with the same total variance under independent errors, and for one contrast
// Satterthwaite's (Pustejovsky and Tipton 2018, Journal of Business and Economic Statistics 36).
Vector compute_cluster_df(const double* q, Index rows, const Clusters& clusters,
                          const Matrix& contrasts, int block_size, ThreadPool& thread_pool);

}  // namespace thetahat

#endif  // THETAHAT_DIAGNOSE_CLUSTERS_H_
