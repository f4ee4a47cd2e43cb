title: Multi-class classification
task: multiclass
primary: balanced_accuracy
measures: [accuracy, balanced_accuracy, mcc, f1_macro, auc_macro, kappa, kappa_linear, kappa_quadratic]
