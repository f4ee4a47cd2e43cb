title: Breast density
task: multiclass
class_names: [A, B, C, D]
primary: kappa_quadratic
measures: [accuracy, balanced_accuracy, mcc, f1_macro, auc_macro, kappa, kappa_linear, kappa_quadratic]
